import type { V1Container, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import type { Policy } from '../../policy/types';
import {
  HOSTS_ANNOTATION,
  INJECTED_LABEL,
  SIDECAR_ADMIN_PORT,
  SIDECAR_NAME,
  SIDECAR_PORT,
} from '../names';
import { readWishes } from './annotations';
import { giveBaseUrls } from './base-urls';
import { bypassProxy } from './corporate-proxy';
import { declared } from './env';
import { HTTPS_PORT, interceptableHosts, redirectHosts } from './interception';
import { isMeshContainer, sidecarPosition, skipMesh } from './mesh';
import { OPT_OUT, Refusal, USE_BASE_URL } from './refusal';
import {
  sidecarContainer,
  sidecarVolumes,
  type PodIdentity,
  type SidecarPlan,
  type SidecarTemplate,
} from './sidecar-container';
import { giveTrustBundle, ownTrust, refuseOwnTrust } from './trust';

export interface Injection {
  readonly pod: V1Pod;
  readonly warnings: string[];
}

const containersOf = (spec: V1PodSpec): V1Container[] => [
  ...(spec.initContainers ?? []),
  ...spec.containers,
];

function refuseWhatCannotWork(spec: V1PodSpec, { hosts, wishes }: SidecarPlan): void {
  if (spec.hostNetwork) {
    throw new Refusal(
      "it uses the host's network, where the sidecar's ports would be open to the whole node. " +
        `Drop hostNetwork, or ${OPT_OUT}.`,
    );
  }
  if ((spec.os?.name ?? spec.nodeSelector?.['kubernetes.io/os']) === 'windows') {
    throw new Refusal(`the sidecar runs on Linux only. To run without it, ${OPT_OUT}.`);
  }
  if (spec.dnsPolicy === 'Default') {
    throw new Refusal(
      "with dnsPolicy: Default the sidecar cannot find the controller. Use ClusterFirst, Kubernetes' own default.",
    );
  }
  const findsServices = spec.dnsConfig?.searches?.some(
    (domain) => !/^[^.]+\.svc\.|^svc\./.test(domain),
  );
  if (spec.dnsPolicy === 'None' && !findsServices) {
    throw new Refusal(
      "with dnsPolicy: None the sidecar cannot find the controller. Add the cluster's domain, such as cluster.local, to dnsConfig.searches.",
    );
  }
  const ourNames = [SIDECAR_NAME, ...sidecarVolumes(wishes).map(({ name }) => name)];
  const clash =
    containersOf(spec).find(({ name }) => name === SIDECAR_NAME) ??
    spec.volumes?.find(({ name }) => ourNames.includes(name, 1));
  if (clash) throw new Refusal(`the sidecar needs the name "${clash.name}". Rename the pod's own.`);

  for (const { name, ports = [], volumeMounts } of containersOf(spec)) {
    if (hosts.length > 0 && volumeMounts?.some(({ mountPath }) => mountPath === '/etc/hosts')) {
      throw new Refusal(
        `container "${name}" mounts its own /etc/hosts, so its calls would pass the sidecar by. Use hostAliases instead, or ${USE_BASE_URL}.`,
      );
    }
    for (const { containerPort: port, protocol = 'TCP' } of ports) {
      if (protocol !== 'TCP') continue;
      const cause = `container "${name}" listens on port ${port}, which the sidecar needs. Move it`;
      if (port === SIDECAR_PORT || port === SIDECAR_ADMIN_PORT) throw new Refusal(`${cause}.`);
      if (port === HTTPS_PORT && hosts.length > 0)
        throw new Refusal(`${cause}, or ${USE_BASE_URL}.`);
    }
  }
}

/** The annotations name one port, so a pod that has any of them keeps its own. */
function inviteScrapes(annotations: Record<string, string>): void {
  if (Object.keys(annotations).some((key) => key.startsWith('prometheus.io/'))) return;
  annotations['prometheus.io/scrape'] = 'true';
  annotations['prometheus.io/port'] = `${SIDECAR_ADMIN_PORT}`;
}

function addSidecar(pod: V1Pod, plan: SidecarPlan): V1Container {
  const spec = pod.spec!;
  const metadata = pod.metadata!;
  refuseWhatCannotWork(spec, plan);
  const sidecar = sidecarContainer(spec, plan);
  spec.initContainers ??= [];
  spec.initContainers.splice(sidecarPosition(spec.initContainers), 0, sidecar);
  (spec.volumes ??= []).push(...sidecarVolumes(plan.wishes));
  for (const name of plan.template.pullSecrets) {
    const secrets = (spec.imagePullSecrets ??= []);
    if (!secrets.some((own) => own.name === name)) secrets.push({ name });
  }
  (metadata.labels ??= {})[INJECTED_LABEL] = 'true';
  if (plan.template.scrapeAnnotations) inviteScrapes((metadata.annotations ??= {}));
  if (plan.hosts.length > 0) {
    redirectHosts(spec, plan.hosts);
    (metadata.annotations ??= {})[HOSTS_ANNOTATION] = plan.hosts.join();
  }
  return sidecar;
}

/** Sends a container's calls to the sidecar, and returns warnings. Doing it twice changes nothing. */
function connectApp(container: V1Container, plan: SidecarPlan, policy: Policy): string[] {
  const { hosts, wishes, template } = plan;
  const own = ownTrust(container, wishes.javaTruststore);
  if (hosts.length === 0) {
    giveBaseUrls(container, policy);
    bypassProxy(container, ['127.0.0.1']);
    if (wishes.caConfigMap && own.length === 0) giveTrustBundle(container, wishes.javaTruststore);
    return [];
  }
  if (own[0] && !wishes.caConfigMap && !template.extraCa) refuseOwnTrust(container, own[0]);
  giveTrustBundle(container, wishes.javaTruststore);
  bypassProxy(container, hosts);
  return own.map((name) => `${name} of container "${container.name}" now names the pod's bundle.`);
}

/**
 * The pod with the sidecar. A pod that has it already keeps it, and only containers that another
 * webhook has added since are changed. Throws a `Refusal` for a pod that cannot be served.
 */
export function injectSidecar(
  original: V1Pod,
  identity: PodIdentity,
  template: SidecarTemplate,
  policy: Policy,
): Injection {
  const pod = structuredClone(original);
  const wishes = readWishes(pod.metadata!.annotations ?? {}, identity.namespace, policy);
  const wanted = wishes.mode === 'intercept' ? interceptableHosts(policy) : [];
  const plan = { template, identity, wishes, hosts: wanted };
  const sidecar =
    pod.spec!.initContainers?.find(
      (it) => it.name === SIDECAR_NAME && declared(it, 'TOKENWEIR_FEED_URL'),
    ) ?? addSidecar(pod, plan);
  skipMesh(pod, template.servicePorts);

  const hosts = declared(sidecar, 'TOKENWEIR_INTERCEPT')?.value?.split(',') ?? [];
  const all = containersOf(pod.spec!);
  const warnings = all
    .slice(all.indexOf(sidecar) + 1)
    .filter((container) => !isMeshContainer(container))
    .flatMap((container) => connectApp(container, { ...plan, hosts }, policy));
  return { pod, warnings };
}
