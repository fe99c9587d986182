import type { RunEvent } from 'volley';

/** An `onEvent` listener that prints when each call starts (→) and ends (←). */
export function logCalls(): (event: RunEvent) => void {
  const labels = new Map<string, string>();
  return (event) => {
    if (event.type === 'call') {
      const args = event.arguments;
      const text = typeof args === 'string' ? args : JSON.stringify(args);
      labels.set(event.runId + event.id, text.length > 70 ? event.name : `${event.name} ${text}`);
    } else if (event.type === 'call-start') {
      console.log(`  → ${labels.get(event.runId + event.id)}`);
    } else if (event.type === 'call-end') {
      const { status, output, error } = event.result;
      const outcome = status === 'ok' ? JSON.stringify(output) : `${status}: ${error}`;
      console.log(`  ← ${event.name} ${outcome}`);
    }
  };
}
