/** Providers scale an image down to about this, however large its file. */
export const IMAGE_TOKENS = 1200;
const PDF_BYTES_PER_TOKEN = 40;
export const RECORDING_BYTES_PER_TOKEN = 600;
const TEXT_BYTES_PER_TOKEN = 4;
/** Anything shorter is more likely an id or a hash. */
const MIN_FILE_LENGTH = 512;
const MAX_FILE_TOKENS = 200_000;

const BASE64 = /^(?:data:[^,]{0,100};base64,)?((?:[\w+/=-]|\\[/nr]){64})/;
const IMAGE = /^(.PNG|\xff\xd8\xff|GIF8|RIFF.{4}WEBP|.{4}ftyp(hei|avif|mif1))/s;
const PLAIN_TEXT = /^[\s -~]+$/;

/**
 * Guesses the tokens of a file in base64 from the start of its JSON string and that string's
 * length. Undefined if it is not base64. `isImage`: the request says that it is one.
 */
export function mediaTokens(head: string, length: number, isImage: boolean): number | undefined {
  const base64 = BASE64.exec(head)?.[1];
  if (base64 === undefined) return undefined;
  const start = Buffer.from(base64, 'base64').toString('latin1');
  if (isImage || head.startsWith('data:image') || IMAGE.test(start)) return IMAGE_TOKENS;
  if (length < MIN_FILE_LENGTH) return undefined;
  const bytesPerToken = start.startsWith('%PDF')
    ? PDF_BYTES_PER_TOKEN
    : PLAIN_TEXT.test(start) && start.includes(' ')
      ? TEXT_BYTES_PER_TOKEN
      : RECORDING_BYTES_PER_TOKEN;
  return Math.min(MAX_FILE_TOKENS, IMAGE_TOKENS + (length * 0.75) / bytesPerToken);
}
