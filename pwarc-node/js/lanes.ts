// Limits how many calls run at once, and with that their threads and memory. The others wait their turn.

export class Lane {
  #free: number;
  /** The calls that wait, as two stacks: new ones are pushed to `#later`, and the next is popped from `#sooner`. */
  #sooner: (() => boolean)[] = [];
  #later: (() => boolean)[] = [];

  constructor(places: number) {
    this.#free = places;
  }

  /** Calls `admit` when a place is free. It returns false if it no longer wants the place. */
  enter(admit: () => boolean): void {
    if (this.#free === 0) {
      this.#later.push(admit);
    } else if (admit()) {
      this.#free--;
    }
  }

  leave(): void {
    for (let admit = this.#next(); admit; admit = this.#next()) {
      if (admit()) return;
    }
    this.#free++;
  }

  #next(): (() => boolean) | undefined {
    if (this.#sooner.length === 0) {
      this.#sooner = this.#later.reverse();
      this.#later = [];
    }
    return this.#sooner.pop();
  }
}

/** Each kind of call has a lane of its own, so that quick calls never wait for long ones. */
export const lanes = {
  /** Opening an archive, and reading one entry or chunk. */
  read: new Lane(8),
  /** Looking at a store. */
  query: new Lane(4),
  /** Calls that go through whole archives. Each uses every core. */
  bulk: new Lane(4),
  /** Changing a store, which may have to wait for another process. */
  change: new Lane(4),
  /** Calls that wait for a function of the caller's. That may make calls itself, which must not wait for this one. */
  unlimited: new Lane(Number.POSITIVE_INFINITY),
};
