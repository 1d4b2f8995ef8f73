import type { Option } from 'commander';
import { commaList, flag, portFlag } from '../flags';

export interface SidecarOptions {
  readonly feedUrl?: string;
  readonly feedTokenFile?: string;
  readonly feedCa?: string;
  readonly intercept?: readonly string[];
  readonly interceptPort: number;
  readonly certificateDir?: string;
  readonly trustDir?: string;
  readonly extraCa?: string;
  readonly extraCaFile?: string;
}

export function sidecarFlags(): Option[] {
  return [
    flag('--feed-url <url>', 'the controller, which sends the policy'),
    flag('--feed-token-file <file>', 'the service-account token to show the controller'),
    flag('--feed-ca <pem>', "the controller's certificate authority"),
    flag('--intercept <hosts>', 'hosts to answer for over HTTPS, with commas').argParser(commaList),
    portFlag('--intercept-port <port>', 'the loopback port for those hosts', 443),
    flag('--certificate-dir <dir>', 'a private folder for their certificate and its key'),
    flag('--trust-dir <dir>', "where to write the app's trust bundle"),
    flag('--extra-ca <pem>', 'more certificate authorities to trust'),
    flag('--extra-ca-file <file>', 'the same, from a file'),
  ].map((option) => option.helpGroup('In a pod (the controller sets these):'));
}
