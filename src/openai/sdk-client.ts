import OpenAI, { type APIError } from 'openai';

/** The only module that loads the SDK. Import it dynamically. */
export class SdkClient extends OpenAI {
  /** The SDK reports "no body" unless a failure is under `error`, where some servers put none. */
  protected override makeStatusError(
    status: number,
    body: object | undefined,
    message: string | undefined,
    headers: Headers,
  ): APIError {
    const error = (body as { error?: unknown } | undefined)?.error ?? body;
    return super.makeStatusError(status, { error }, message, headers);
  }
}
