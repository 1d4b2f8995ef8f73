export { UnreadableCall } from './json/cursor';
export { readCall } from './read-call';
export { readMediaCall } from './read-media-call';
export { askForUsage, withModel } from './request-edits';
export { needsUsageAsked } from './usage-support';
