import { OPENAI_HOST } from '../connect.ts';
import { originOf } from '../replay.ts';

/** What one server needs of a request, beyond the common wire. */
export interface Dialect {
  origin: string;
  /** The call ids that it accepts from others. */
  ids: RegExp;
  /** llama.cpp makes one call at a time unless asked, and some OpenAI models refuse to be asked. */
  asksForParallel: boolean;
  /** Stand-ins for what it demands of past turns with calls, when others made them. */
  messageDefaults?: object;
  firstCallDefaults?: object;
}

export const PORTABLE_ID = /^[\w-]{1,40}$/;

const UNSIGNED = { google: { thought_signature: 'skip_thought_signature_validator' } };

export function dialectOf(host: string, model: string): Dialect {
  const isGemini = host.endsWith('.googleapis.com');
  // The rule is in the chat template, so it follows Mistral, Mixtral and their kin to any server.
  const isMistral = host.endsWith('.mistral.ai') || /[sx]tral/i.test(model);
  return {
    origin: originOf('chat', host),
    ids: isMistral ? /^[a-z\d]{9}$/i : PORTABLE_ID,
    asksForParallel: host !== OPENAI_HOST && !isGemini,
    messageDefaults: host.endsWith('.deepseek.com') ? { reasoning_content: '' } : undefined,
    firstCallDefaults: isGemini ? { extra_content: UNSIGNED } : undefined,
  };
}
