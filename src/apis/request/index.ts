export { UnreadableCall } from '../unreadable';
export { askForUsage, withModel } from './edits';
export { readCall } from './read-call';
export { MediaReader, readMediaCall } from './read-media-call';
export { needsUsageAsked } from './usage-support';
