// The tabs of one session, and the rules for opening and closing them.

import type { FileChange } from '../server/wire'

export type Tab =
  | { kind: 'chat' | 'side'; sessionId: number }
  | { kind: 'subagent'; sessionId: number; parentId: number }
  | { kind: 'diff'; key: string; parentId: number; change: FileChange }
  /** Of one task, or without one of the whole tree. `path` is the file to show first. */
  | { kind: 'review'; parentId: number; taskId?: number; path?: string }

export interface Tabs {
  /** The chat is first, and is never closed. */
  open: readonly Tab[]
  active: string
  /** The latest children to have been given a tab, so that a closed one stays closed. */
  welcomed: readonly number[]
}

/** Past this many, a new child's tab takes the place of a finished child's. */
export const MAX_TABS = 40
const WELCOMED_KEPT = 1000

/** Each kind has keys of its own, so closing one kind cannot close another. */
export function keyOf(tab: Tab): string {
  if (tab.kind === 'diff') return `diff-${tab.key}`
  return `${tab.kind}-${tab.kind === 'review' ? tab.parentId : tab.sessionId}`
}

/** The parent whose tree a tab belongs to. */
export const parentOf = (tab: Tab): number => ('parentId' in tab ? tab.parentId : tab.sessionId)

export function firstTabs(sessionId: number): Tabs {
  const chat: Tab = { kind: 'chat', sessionId }
  return { open: [chat], active: keyOf(chat), welcomed: [] }
}

/** A tree has one review tab, which shows what was last asked of it. */
function including(open: readonly Tab[], tab: Tab): readonly Tab[] {
  const place = open.findIndex((other) => keyOf(other) === keyOf(tab))
  return place < 0 ? [...open, tab] : open.with(place, tab)
}

export const activate = (tabs: Tabs, tab: Tab): Tabs => ({
  ...tabs,
  open: including(tabs.open, tab),
  active: keyOf(tab),
})

/** When the active tab closes, the one to its left takes over. */
export function close(tabs: Tabs, unwanted: (tab: Tab) => boolean): Tabs {
  const stays = (tab: Tab): boolean => tab.kind === 'chat' || !unwanted(tab)
  const upToActive = tabs.open.slice(0, tabs.open.findIndex((tab) => keyOf(tab) === tabs.active) + 1)
  const active = upToActive.findLast(stays)
  return { ...tabs, open: tabs.open.filter(stays), active: active ? keyOf(active) : tabs.active }
}

/** Gives a new child a tab, behind the active one. */
export function welcome(tabs: Tabs, parentId: number, childId: number, isFinished: (tab: Tab) => boolean): Tabs {
  if (tabs.welcomed.includes(childId)) return tabs
  const full = tabs.open.length >= MAX_TABS
  const spare = full ? tabs.open.find((tab) => isFinished(tab) && keyOf(tab) !== tabs.active) : undefined
  const kept = tabs.open.filter((tab) => tab !== spare)
  return {
    ...tabs,
    open: full && !spare ? kept : including(kept, { kind: 'subagent', sessionId: childId, parentId }),
    welcomed: [...tabs.welcomed, childId].slice(-WELCOMED_KEPT),
  }
}
