// Feeds a transcript's reducer, and fetches the pages of history that it asks for.

import type { VirtualizerHandle } from 'virtua/vue'
import { reactive, shallowRef } from 'vue'
import { get, reasonOf } from '../server/rest'
import type { MessagePage } from '../server/wire'
import { EMPTY, reduce, type Input, type Transcript } from './reducer'
import { keepUnfolded } from './surroundings'

const TURNS_PER_PAGE = 50
/** However fast events come, transcripts are drawn at most this often, all in one pass. */
const REDRAW_MS = 50

/** A scroll position, as a row and the pixels past its top. */
export interface Place {
  index: number
  offset: number
  heights: VirtualizerHandle['cache']
  /** The key of the virtual list's last row. */
  lastListed?: string
}

export class Feed {
  static readonly #changed = new Set<Feed>()
  static #drawnAt = 0

  static #draw(): void {
    for (const feed of Feed.#changed) feed.#show()
    Feed.#changed.clear()
    Feed.#drawnAt = performance.now()
  }

  /** What the reader has unfolded, and where they stopped following. It outlasts a switch of tabs. */
  readonly reading: { expanded: Set<string>; place?: Place } = { expanded: reactive(new Set()) }

  #state = EMPTY
  readonly #shown = shallowRef(EMPTY)
  readonly #path: string

  /** `path` is the route that serves the session's messages. */
  constructor(path: string) {
    this.#path = path
  }

  get transcript(): Transcript {
    return this.#shown.value
  }

  apply(input: Input): void {
    this.#state = reduce(this.#state, input)
    if (Feed.#changed.size === 0) setTimeout(Feed.#draw, Feed.#drawnAt + REDRAW_MS - performance.now())
    Feed.#changed.add(this)
    if (input.type === 'session_snapshot') void this.fillGap()
  }

  async fillGap(): Promise<void> {
    const upTo = this.#state.gap?.upTo
    if (upTo === undefined) return
    this.apply({ type: 'gap_failed', upTo, error: undefined })
    try {
      this.apply({ type: 'gap_filled', upTo, page: await this.#page({ upToMessageId: upTo }) })
    } catch (error) {
      this.apply({ type: 'gap_failed', upTo, error: reasonOf(error) })
    }
  }

  /** Shows what is stored, for a session that is not subscribed to. */
  async loadStored(): Promise<void> {
    const page = await this.#page({})
    const upTo = page.messages.at(-1)?.id ?? 0
    this.#state = reduce(EMPTY, { type: 'session_snapshot', data: { phase: 'IDLE', lastMessageId: upTo, inbox: [] } })
    this.apply({ type: 'gap_filled', upTo, page })
  }

  async loadOlder(): Promise<void> {
    const before = this.#state.olderBefore
    if (before === undefined) return
    this.apply({ type: 'older_loaded', before, page: await this.#page({ beforeMessageId: before }) })
  }

  #show(): void {
    const [before, reply] = [this.#shown.value, this.#state].map(({ messages }) =>
      messages.findLast(({ role }) => role === 'ASSISTANT'),
    )
    if (reply && reply.id !== before?.id) keepUnfolded(this.reading.expanded, reply)
    this.#shown.value = this.#state
  }

  #page(end: Record<string, number>): Promise<MessagePage> {
    return get(this.#path, { ...end, roundLimit: TURNS_PER_PAGE })
  }
}
