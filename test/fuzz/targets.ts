import { CALL_TARGETS } from './calls';
import { POLICY_TARGETS } from './policies';
import { REPLY_TARGETS } from './replies';
import { SETTING_TARGETS } from './settings';

export const TARGETS = { ...CALL_TARGETS, ...REPLY_TARGETS, ...POLICY_TARGETS, ...SETTING_TARGETS };
