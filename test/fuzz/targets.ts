import { CALL_TARGETS } from './calls';
import { FEED_TARGETS } from './feed';
import { FLAG_TARGETS } from './flags';
import { HEADER_TARGETS } from './headers';
import { POLICY_TARGETS } from './policies';
import { REPLY_TARGETS } from './replies';
import { SETTING_TARGETS } from './settings';

export const TARGETS = {
  ...CALL_TARGETS,
  ...REPLY_TARGETS,
  ...POLICY_TARGETS,
  ...SETTING_TARGETS,
  ...HEADER_TARGETS,
  ...FEED_TARGETS,
  ...FLAG_TARGETS,
};
