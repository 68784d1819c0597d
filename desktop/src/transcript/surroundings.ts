// What a transcript's rows may ask of the page that shows them.

import { computed, inject, type InjectionKey, type WritableComputedRef } from 'vue'
import type { Execution, Message } from '../server/wire'
import type { ChangedFile } from './rows'

export interface Surroundings {
  sessionId: number
  /** Whose the `USER` messages are: the reader's, a child's parent's, or in the audit another user's. */
  speaker: 'you' | 'parent' | 'user'
  /** The executions that its cards may be about. */
  executions: () => readonly Execution[]
  openChild: (childId: number) => void
  openDiff: (messageId: number, file: ChangedFile) => void
}

export const SURROUNDINGS: InjectionKey<Surroundings> = Symbol('surroundings')
export const EXPANDED: InjectionKey<Set<string>> = Symbol('expanded')

export const useSurroundings = (): Surroundings => inject(SURROUNDINGS) as Surroundings

/** Whether a part is unfolded. The transcript remembers it, since a row that scrolls away is unmounted. */
export function useExpanded(key: () => string): WritableComputedRef<boolean> {
  const expanded = inject(EXPANDED) as Set<string>
  return computed({
    get: () => expanded.has(key()),
    set: (open) => (open ? expanded.add(key()) : expanded.delete(key())),
  })
}

/** What was unfolded in a reply while it streamed stays so in the rows that replace it. */
export function keepUnfolded(expanded: Set<string>, reply: Message): void {
  if (expanded.delete('thinking-live')) expanded.add(`thinking-${reply.id}`)
  for (const [index, { id }] of reply.toolCalls.entries()) {
    if (expanded.delete(`call-live-${id}`)) expanded.add(`call-${reply.id}.${index}`)
  }
}
