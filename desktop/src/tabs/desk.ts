// One session on show: its tabs, the subscriptions that they need, and the trees that they belong to.

import { computed, onScopeDispose, shallowRef, watch, type ComputedRef, type ShallowRef } from 'vue'
import { useSessionStorage } from '@vueuse/core'
import { onFrame } from '../server/socket'
import { fetchSession } from '../sessions/sessions'
import { report } from '../shell/alerts'
import { drawer } from '../shell/layout'
import { Tree } from '../subagents/tree'
import { subscribeOnly } from '../transcript/subscriptions'
import { activate, close, firstTabs, keyOf, parentOf, welcome, type Tab, type Tabs } from './tabs'

export interface Desk {
  sessionId: number
  tabs: ShallowRef<Tabs>
  active: ComputedRef<Tab>
  treeOf: (parentId: number) => Tree
  isFinished: (tab: Tab) => boolean
  open: (tab: Tab) => void
  review: (parentId: number, taskId?: number, path?: string) => void
  close: (unwanted: (tab: Tab) => boolean) => void
}

/** Lives as long as the calling component. */
export function useDesk(sessionId: number): Desk {
  const saved = useSessionStorage(`midcourse.tabs.${sessionId}`, firstTabs(sessionId), { shallow: true })
  const tabs = shallowRef(saved.value)
  // A diff can be larger than the browser's storage.
  watch(tabs, () => (saved.value = close(tabs.value, (tab) => tab.kind === 'diff')))

  const trees = new Map<number, Tree>()
  function treeOf(parentId: number): Tree {
    const tree = trees.get(parentId) ?? new Tree(parentId, (childId) => welcomeChild(parentId, childId))
    trees.set(parentId, tree)
    return tree
  }

  function isFinished(tab: Tab): boolean {
    return (
      tab.kind === 'subagent' &&
      !['RUNNING', 'WAITING', 'ASKING'].includes(treeOf(tab.parentId).stateOfChild(tab.sessionId))
    )
  }

  function welcomeChild(parentId: number, childId: number): void {
    tabs.value = welcome(tabs.value, parentId, childId, isFinished)
  }

  function open(tab: Tab): void {
    tabs.value = activate(tabs.value, tab)
    drawer.value = undefined
  }

  // A child's state arrives under its parent's id, so a tab needs both.
  const watched = (): number[] =>
    tabs.value.open.flatMap((tab) => (tab.kind === 'subagent' ? [tab.parentId, tab.sessionId] : [parentOf(tab)]))
  watch(watched, subscribeOnly, { immediate: true, flush: 'sync' })

  const stopListening = onFrame((frame) => {
    if (frame.type === 'session_deleted') {
      tabs.value = close(tabs.value, (tab) => parentOf(tab) === frame.sessionId)
      void treeOf(sessionId).reloadSoon()
    }
    const tab = tabs.value.open.find((each) => parentOf(each) === frame.sessionId)
    if (!tab) return
    treeOf(parentOf(tab)).apply(frame)
    if (frame.type === 'session_snapshot') fetchSession(parentOf(tab)).catch(report)
  })

  onScopeDispose(() => {
    stopListening()
    subscribeOnly([])
  })

  return {
    sessionId,
    tabs,
    active: computed(
      () => tabs.value.open.find((tab) => keyOf(tab) === tabs.value.active) ?? { kind: 'chat', sessionId },
    ),
    treeOf,
    isFinished,
    open,
    review: (parentId, taskId, path) => open({ kind: 'review', parentId, taskId, path }),
    close(unwanted) {
      tabs.value = close(tabs.value, unwanted)
    },
  }
}
