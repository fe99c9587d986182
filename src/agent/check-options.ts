import { jsonSchemaOf } from '../calls/schema.ts';
import { checkChoice, checkOptions } from '../calls/settings.ts';
import { checkCount, checkMs } from '../scheduler/check.ts';
import { checkLimits } from '../scheduler/limit.ts';
import type { AgentOptions, LoopOptions } from './options.ts';

export function checkLoopOptions(options: LoopOptions): void {
  checkOptions(options);
  checkCount('maxTurns', options.maxTurns);
  checkChoice('handoffSiblings', options.handoffSiblings, ['skip', 'run']);
  checkChoice('backgroundOnAnswer', options.backgroundOnAnswer, ['wait', 'cancel']);
  if (typeof options.toolChoice !== 'object') {
    checkChoice('toolChoice', options.toolChoice, ['auto', 'none', 'required']);
  }
  checkLimits('modelLimits', options.modelLimits);
  checkCount('modelRetry.attempts', options.modelRetry?.attempts);
  checkMs('modelRetry.delayMs', options.modelRetry?.delayMs);
  checkMs('modelIdleMs', options.modelIdleMs, 1);
}

export function checkAgentOptions(options: AgentOptions): void {
  if (typeof options?.name !== 'string' || options.name === '') {
    throw new TypeError(`An agent needs a \`name\`, got ${JSON.stringify(options?.name)}.`);
  }
  if (typeof options.model?.respond !== 'function') {
    throw new TypeError(
      "`model` must be a Volley model, such as openai('gpt-5') from volley/openai. Wrap an AI SDK " +
        'model in fromAiSdk() from volley/ai-sdk.',
    );
  }
  if (options.output) jsonSchemaOf(options.output);
  checkLoopOptions(options);
}
