import { ModelError } from '../agent/model.ts';
import { checkClient, endpointOf, hostOf } from '../wire/client.ts';
import type { Endpoint } from '../wire/errors.ts';
import { once } from '../wire/once.ts';

interface Resource {
  create(body: never, options: never): { asResponse(): Promise<Response> };
}

/** What we use of an `OpenAI` client, so that one of any recent version fits. */
export interface OpenAIClient {
  baseURL: string;
  apiKey?: unknown;
  responses: Resource;
  chat: { completions: Resource };
}

export interface ConnectionOptions {
  /** Default: `OPENAI_API_KEY`. A server at another `baseURL` may need none. */
  apiKey?: string;
  /** Default: `OPENAI_BASE_URL`, or else OpenAI's own. */
  baseURL?: string;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /**
   * `http` sends through `node:http`, which takes less CPU when there are many conversations. It
   * follows no redirect, and bypasses a proxy or a mock that is set on `fetch`. Default: `fetch`.
   */
  transport?: 'fetch' | 'http';
  /** Your own client, in place of the four options above. Its retries and time-out are not used. */
  client?: OpenAIClient;
  /** `false` asks for whole responses, for a server that cannot stream. No call starts early. */
  stream?: boolean;
}

export const CONNECTION_OPTIONS = ['apiKey', 'baseURL', 'headers', 'transport', 'client', 'stream'];

export interface Connection {
  client: OpenAIClient;
  host: string;
  endpoint: Endpoint;
}

const KEY_VARIABLE = 'OPENAI_API_KEY';
export const OPENAI_HOST = 'api.openai.com';

// One import for all: jiti gives an overlapping import the module half loaded.
const loadSdk = once(() => import('./sdk-client.ts'));
const loadHttp = once(() => import('../wire/http-fetch.ts'));

/** A missing key fails the first request and not this call, so agents can be defined without one. */
export function connect(options: ConnectionOptions): () => Promise<Connection> {
  checkClient(options);
  const { client: given, headers, transport = 'fetch' } = options;
  if (transport !== 'fetch' && (transport !== 'http' || given)) {
    const rule = 'must be "fetch", or "http" where there is no `client`';
    throw new TypeError(`\`transport\` ${rule}, got ${JSON.stringify(transport)}.`);
  }
  // Loading takes a while: let it overlap whatever the program does before its first request.
  if (!given) loadSdk().catch(() => {});
  return once(async () => {
    const client = given ?? (await createClient(options));
    const endpoint = endpointOf(client, { keyVariable: KEY_VARIABLE, headers });
    return { client, host: hostOf(client.baseURL), endpoint };
  });
}

async function createClient(options: ConnectionOptions): Promise<OpenAIClient> {
  const { SdkClient } = await loadSdk();
  const apiKey = (options.apiKey ?? globalThis.process?.env[KEY_VARIABLE])?.trim();
  const { baseURL, headers: defaultHeaders } = options;
  const fetch = options.transport === 'http' ? (await loadHttp()).httpFetch : undefined;
  // The SDK insists on a key, which local servers ignore.
  const client = new SdkClient({ apiKey: apiKey || 'none', baseURL, defaultHeaders, fetch });
  if (apiKey || hostOf(client.baseURL) !== OPENAI_HOST) return client;
  throw new ModelError('setup', `No API key: set ${KEY_VARIABLE}, or pass \`apiKey\`.`);
}
