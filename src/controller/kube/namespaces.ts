import { metadataOnly, type KubeApi, type KubeObject } from './api';

/** Such a name is also safe in a path. */
export const isNamespaceName = (name: unknown): boolean =>
  typeof name === 'string' && /^[a-z0-9-]{1,63}$/.test(name);

/** The namespace's team label, or else its own name. */
export async function teamOf(api: KubeApi, namespace: string, label: string): Promise<string> {
  const { metadata } = await api.call<KubeObject>(`/api/v1/namespaces/${namespace}`, {
    accept: metadataOnly(),
  });
  return new Map(Object.entries(metadata.labels ?? {})).get(label) || namespace;
}
