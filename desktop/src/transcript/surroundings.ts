// What a transcript's rows may ask of the page that shows them.

import { computed, inject, type InjectionKey, type Ref, type WritableComputedRef } from 'vue'
import type { Execution, FileChange, Message } from '../server/wire'
import type { Transcript } from './reducer'

export interface Surroundings {
  sessionId: number
  isChild: boolean
  /** Whether the session is the reader's own or, in the audit, any user's. */
  user: 'you' | 'user'
  /** The executions that its cards may be about. */
  executions: () => readonly Execution[]
  openChild: (childId: number) => void
  /** `key` tells the change from all others. */
  openDiff: (key: string, change: FileChange) => void
  /** Absent in the audit, from which nothing can be steered. */
  openReview?: (execution: Execution, path?: string) => void
  undoSince?: (message: Message) => void
}

export const SURROUNDINGS: InjectionKey<Surroundings> = Symbol('surroundings')
export const TRANSCRIPT: InjectionKey<Readonly<Ref<Transcript>>> = Symbol('transcript')
export const EXPANDED: InjectionKey<Set<string>> = Symbol('expanded')

export const useSurroundings = (): Surroundings => inject(SURROUNDINGS) as Surroundings

/** It changes with every delta, so a row reads it only through `computed`. */
export const useTranscript = (): Readonly<Ref<Transcript>> => inject(TRANSCRIPT) as Ref<Transcript>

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
