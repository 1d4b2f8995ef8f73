export { UnreadableCall } from '../unreadable';
export { askForUsage, withModel } from './edits';
export { readCall } from './read-call';
export { followMediaCall, readMediaCall } from './read-media-call';
export { needsUsageAsked } from './usage-support';
