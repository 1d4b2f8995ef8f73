/** A name such as `mistral-7b` is more likely a server of one's own that runs the model. */
const REPORTS_UNASKED = /^(groq|openrouter|perplexity)\b|^(mistral|deepseek)$/i;
const HOST_REPORTS_UNASKED =
  /^https?:\/\/(api\.(groq\.com|mistral\.ai|deepseek\.com|perplexity\.ai)|codestral\.mistral\.ai|openrouter\.ai)\b|rawPredict/i;
const FIRST_AZURE_VERSION_WITH_USAGE = '2024-09-01';

/** Whether to add `include_usage` to a chat stream. `url` is where it goes, query included. */
export function needsUsageAsked(provider: string, url: string): boolean {
  if (REPORTS_UNASKED.test(provider) || HOST_REPORTS_UNASKED.test(url)) return false;
  const version = /[?&]api-version=(\d{4}-\d\d-\d\d)/.exec(url)?.[1];
  return !version || version >= FIRST_AZURE_VERSION_WITH_USAGE || url.includes('/models/chat/');
}
