// The tabs of one session, and the rules for opening and closing them.

import type { ChangedFile } from '../transcript/rows'

export type Tab =
  | { kind: 'chat' | 'side'; sessionId: number }
  | { kind: 'subagent'; sessionId: number; parentId: number }
  | { kind: 'diff'; messageId: number; parentId: number; file: ChangedFile }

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
export const keyOf = (tab: Tab): string =>
  tab.kind === 'diff' ? `diff-${tab.messageId}-${encodeURIComponent(tab.file.path)}` : `${tab.kind}-${tab.sessionId}`

/** The parent whose tree a tab belongs to. */
export const parentOf = (tab: Tab): number => ('parentId' in tab ? tab.parentId : tab.sessionId)

export function firstTabs(sessionId: number): Tabs {
  const chat: Tab = { kind: 'chat', sessionId }
  return { open: [chat], active: keyOf(chat), welcomed: [] }
}

const including = (open: readonly Tab[], tab: Tab): readonly Tab[] =>
  open.some((other) => keyOf(other) === keyOf(tab)) ? open : [...open, tab]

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
