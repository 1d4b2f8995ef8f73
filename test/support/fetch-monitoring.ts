// Fetches what the end-to-end tests need from outside, since their cluster has no way out.
import { browserProgram } from './browser';
import { locate } from './redis-binary';

void Promise.all([locate('prometheus'), locate('promtool', 'prometheus'), browserProgram()]);
