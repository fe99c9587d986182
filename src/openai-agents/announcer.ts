import {
  type FunctionTool,
  getToolSearchRuntimeToolKey,
  type RunContext,
} from '@openai/agents-core';
import { hasDynamicFunctionToolApprovalPolicy } from '@openai/agents-core/utils/internal';
import type { HostedTools } from '../calls/hosted-tools.ts';

/**
 * Returns a function that makes a run announce its calls of these tools.
 *
 * The one thing that the runner does for every call, in the model's order and before it awaits
 * anything, is to ask `isToolApproved`. It skips `needsApproval` for a call that is approved
 * already, and reaches guardrails as each call's approval allows, so neither gives the order.
 */
export function announcer(
  host: HostedTools,
  tools: readonly (readonly [name: string, tool: FunctionTool])[],
): (run: RunContext) => void {
  const byModelName = new Map(tools.map((entry) => [getToolSearchRuntimeToolKey(entry[1]), entry]));
  const watched = new WeakSet<RunContext>();

  const announce = (run: RunContext, call: Question, approved: boolean | undefined): void => {
    const path = pathOf(call.toolName);
    const entry = byModelName.get(path.join('.')) ?? byModelName.get(path.at(-1));
    if (!entry || approved === false) return;
    const [name, tool] = entry;
    const order = host.orderOf(run);
    order.announce({ id: call.callId, name, context: run.context });
    if (approved || hasDynamicFunctionToolApprovalPolicy(tool)) return;
    // A constant, which cannot be wrapped: the SDK treats any other function as a policy.
    void tool.needsApproval(run, '').then((needed) => {
      if (needed) order.withdraw(call.callId, 'it waits for approval.');
    });
  };

  return (run) => {
    if (watched.has(run)) return;
    watched.add(run);
    const ask = run.isToolApproved.bind(run);
    const value = (call: Question): boolean | undefined => {
      const approved = ask(call);
      announce(run, call, approved);
      return approved;
    };
    Object.defineProperty(run, 'isToolApproved', { value, configurable: true, writable: true });
  };
}

type Question = Parameters<RunContext['isToolApproved']>[0];

/** The runner names a tool `["bare", name]` or `["namespaced", namespace, name]`. Users do not. */
function pathOf(toolName: string): string[] {
  try {
    return (JSON.parse(toolName) as string[]).slice(1);
  } catch {
    return [];
  }
}
