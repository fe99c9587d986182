import { type Deferred, deferred } from './deferred.ts';
import { KeyQueue, type Ticket } from './key-queue.ts';
import { type Claim, conflict, NO_CLAIM } from './key.ts';
import { type Patience, Stalls, type Watch } from './stalls.ts';
import { type Owner, type Pending, type Wait, waitFor } from './wait.ts';

/** The order within one run: each call waits for the earlier ones that it conflicts with. */
export class Lane<Holder> {
  readonly queue = new KeyQueue<Place<Holder>>((place, last) => place.onClear(last));
  readonly stalls = new Stalls<Place<Holder>>();
  #ranks = 0;

  /** `claim` may be wider than the truth, while the call's keys are unknown. */
  join(holder: Holder, owner: Owner, claim: Claim): Place<Holder> {
    return new Place(this, holder, owner, claim, this.#ranks++);
  }
}

interface Waiting<Holder> {
  readonly ticket: Ticket<Place<Holder>>;
  readonly claim: Claim;
  readonly done: Deferred<Wait>;
  readonly watch: Watch;
}

export class Place<Holder> {
  readonly holder: Holder;
  readonly owner: Owner;
  readonly rank: number;
  claim: Claim;
  readonly #lane: Lane<Holder>;
  #ticket: Ticket<Place<Holder>>;
  #waiting: Waiting<Holder> | undefined;
  #left = false;

  constructor(lane: Lane<Holder>, holder: Holder, owner: Owner, claim: Claim, rank: number) {
    this.#lane = lane;
    this.holder = holder;
    this.owner = owner;
    this.claim = claim;
    this.rank = rank;
    this.#ticket = lane.queue.add(this, claim, rank);
  }

  /** Waits for earlier exclusive calls alone, since they may change what a key names. */
  afterExclusives(patience: Patience): Pending | undefined {
    const { queue } = this.#lane;
    if (!queue.firstBlocker(NO_CLAIM, this.rank)) return undefined;
    return this.#wait(queue.add(this, NO_CLAIM, this.rank), NO_CLAIM, patience);
  }

  /** Replaces the claim with one that it covers, keeping the place. */
  narrow(claim: Claim): void {
    const wide = this.#ticket;
    this.#ticket = this.#lane.queue.add(this, claim, this.rank);
    this.#lane.queue.remove(wide);
    this.claim = claim;
  }

  turn(patience: Patience): Pending | undefined {
    return this.#ticket.blocks ? this.#wait(this.#ticket, this.claim, patience) : undefined;
  }

  /** Those it waits for now, less any that were reported for another place. */
  newBlockers(): Holder[] {
    const ticket = this.#waiting?.ticket;
    return ticket ? this.#lane.queue.newBlockers(ticket).map((place) => place.holder) : [];
  }

  /** Its call was answered and goes on: from now, others wait for it one grace time at most. */
  stall(why: string): void {
    if (!this.#left) this.#lane.stalls.add(this, why);
  }

  leave(): void {
    this.#left = true;
    this.#stopWaiting();
    this.#lane.stalls.delete(this);
    this.#lane.queue.remove(this.#ticket);
  }

  onClear(last: Place<Holder>): void {
    const waiting = this.#waiting;
    if (waiting?.ticket.blocks !== 0) return;
    this.#stopWaiting();
    waiting.done.resolve(waitFor(last, waiting.claim));
  }

  #wait(ticket: Ticket<Place<Holder>>, claim: Claim, patience: Patience): Pending {
    const done = deferred<Wait>();
    const blocks = (other: Place<Holder>): boolean =>
      other.rank < this.rank && conflict(other.claim, claim);
    const watch = this.#lane.stalls.watch(blocks, patience, done.reject);
    this.#waiting = { ticket, claim, done, watch };
    const first = this.#lane.queue.firstBlocker(claim, this.rank) ?? this;
    return { wait: waitFor(first, claim), done: done.promise };
  }

  #stopWaiting(): void {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    waiting?.watch.stop();
    if (waiting && waiting.ticket !== this.#ticket) this.#lane.queue.remove(waiting.ticket);
  }
}
