import { KeyTable } from '../json/key-table';

/** What a key says about its value, in any of the APIs. */
export type Meaning = keyof typeof KEYS | 'unknown';

const KEYS = {
  /** Read as text, even if it is a `data:` URL. */
  text: 'text content',
  /** Text, token ids or a `data:` URL. */
  prompt: 'prompt input system instructions inputText arguments',
  /** Stands for the tokens around one message. */
  role: 'role',
  /** Not shown to the model. */
  label: `mimeType mime_type media_type format detail status ttl model call_id tool_call_id
    tool_use_id toolUseId responseModalities responseMimeType thinkingLevel effort verbosity
    taskType task_type`,
  /** Labels too, but they may tell of input that the body does not show. */
  type: 'type',
  id: 'id',
  /** Its keys are text as well. */
  schema: `parameters input_schema inputSchema schema parametersJsonSchema parameters_json_schema
    responseSchema responseJsonSchema`,
  /** Encrypted reasoning. */
  sealed: 'signature thoughtSignature thought_signature encrypted_content',

  image: `image images imageBytes inputImage input_image init_image maskImage
    conditionImage referenceImage`,
  /** The address of a file, or an object that holds one. */
  fileLink: 'image_url file_url document_url video_url audio_url',
  source: 'source s3Location',
  /** A file's address if it is under one of those, and otherwise text. */
  link: 'url uri',

  fileId: 'file_id fileUri file_uri',
  storeId: 'vector_store_ids',
  /** At the top level it holds the id of something stored, bare or as its `id`. */
  context: `previous_response_id previous_interaction_id conversation cachedContent cached_content
    container`,

  tools: 'tools',
  /** In a tool, it names one that the provider runs itself. */
  serverTool: `googleSearch google_search googleSearchRetrieval google_search_retrieval urlContext
    url_context codeExecution code_execution fileSearch file_search retrieval systemTool`,
};

export const MEANINGS = new KeyTable(
  Object.entries(KEYS).flatMap(([meaning, keys]) =>
    keys.split(/\s+/).map((key) => [key, meaning as Meaning] as const),
  ),
);
