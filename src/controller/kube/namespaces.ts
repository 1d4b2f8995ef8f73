import { metadataOnly, type KubeApi, type KubeObject } from './api';

/** The namespace's team label, or else its own name. */
export async function teamOf(api: KubeApi, namespace: string, label: string): Promise<string> {
  const { metadata } = await api.call<KubeObject>(`/api/v1/namespaces/${namespace}`, {
    accept: metadataOnly(),
  });
  return new Map(Object.entries(metadata.labels ?? {})).get(label) || namespace;
}
