import { after } from '../scheduler/clock.ts';
import { HostedCall } from './hosted-call.ts';
import type { Announcement, HostedOutcome, Invocation } from './hosted-types.ts';
import type { Session } from './session.ts';
import type { Toolbox } from './toolbox.ts';

interface Reservation {
  readonly call: HostedCall;
  readonly stopTimer: () => void;
}

/**
 * Restores the model's order among calls that a framework invokes in any order, or never.
 *
 * An announced call costs nothing until a later one overtakes it. It is then given its place, and
 * keeps it until it is invoked, is withdrawn, or has let the grace time pass.
 */
export class HostedOrder {
  readonly #toolbox: Toolbox;
  readonly #open: () => Session;
  /** In the model's order. */
  readonly #announced = new Map<string, Announcement>();
  readonly #reserved = new Map<string, Reservation>();
  readonly #lapsed = new Set<string>();
  #opened: Session | undefined;

  constructor(toolbox: Toolbox, open: () => Session) {
    this.#toolbox = toolbox;
    this.#open = open;
  }

  get #session(): Session {
    return (this.#opened ??= this.#open());
  }

  expects(id: string): boolean {
    return this.#announced.has(id) || this.#reserved.has(id);
  }

  /** Must be called in the model's order. Announcing a call again keeps its rank. */
  announce(announcement: Announcement): void {
    if (!this.#reserved.has(announcement.id)) this.#announced.set(announcement.id, announcement);
  }

  /** The call will not be invoked, or not before it is announced again. */
  withdraw(id: string, why: string): void {
    this.#announced.delete(id);
    this.#takeReserved(id)?.cancel(why);
  }

  /** Runs a call in its place, or last if it has none. */
  async run(invocation: Invocation): Promise<HostedOutcome> {
    const { id, name } = invocation;
    if (this.#announced.has(id)) this.#reserveBefore(id);
    if (this.#lapsed.delete(id)) {
      this.#session.warn(
        `the framework held ${name} (${id}) back for longer than \`graceMs\`, so later calls ` +
          'went ahead of it. Raise `graceMs` above the time that your hooks take.',
      );
    }
    if (this.#reserved.get(id)?.call.name !== name) this.withdraw(id, 'another call has its id.');
    const call =
      this.#takeReserved(id) ?? this.#add({ ...invocation, input: () => invocation.input });
    return call.run(invocation);
  }

  #reserveBefore(last: string): void {
    for (const [id, announcement] of this.#announced) {
      this.#announced.delete(id);
      if (id === last) return;
      const call = this.#add(announcement);
      call.claimEarly();
      // No hook reports every refusal, so only time can tell a slow call from one that never comes.
      const stopTimer = after(this.#session.settings.graceMs, () => this.#lapse(id));
      this.#reserved.set(id, { call, stopTimer });
    }
  }

  #lapse(id: string): void {
    this.#lapsed.add(id);
    this.withdraw(id, 'the framework did not invoke it.');
  }

  #takeReserved(id: string): HostedCall | undefined {
    const reservation = this.#reserved.get(id);
    this.#reserved.delete(id);
    reservation?.stopTimer();
    return reservation?.call;
  }

  #add(announcement: Announcement): HostedCall {
    // A batch keeps its calls, so each call has its own. The order lives in the session.
    return new HostedCall(this.#session.batch(this.#toolbox), announcement);
  }
}
