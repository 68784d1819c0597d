// The rules for opening and closing tabs.

import { expect, test } from 'vitest'
import { activate, close, firstTabs, keyOf, MAX_TABS, welcome, type Tab, type Tabs } from './tabs'

const child = (sessionId: number): Tab => ({ kind: 'subagent', sessionId, parentId: 1 })
const keys = (tabs: Tabs): string[] => tabs.open.map(keyOf)
const never = (): boolean => false

test('closing a tab leaves one of another kind with the same number, and activates its left neighbour', () => {
  const tabs = [{ kind: 'side', sessionId: 2 } as const, child(2)].reduce(activate, firstTabs(1))
  const closed = close(tabs, (tab) => keyOf(tab) === tabs.active)
  expect([keys(closed), closed.active]).toEqual([['chat-1', 'side-2'], 'side-2'])
})

test('the chat cannot be closed', () => {
  expect(keys(close(firstTabs(1), () => true))).toEqual(['chat-1'])
})

test('a new child’s tab opens behind the active one, and once closed stays closed', () => {
  const tabs = welcome(firstTabs(1), 1, 2, never)
  expect([keys(tabs), tabs.active]).toEqual([['chat-1', 'subagent-2'], 'chat-1'])
  expect(
    keys(
      welcome(
        close(tabs, () => true),
        1,
        2,
        never,
      ),
    ),
  ).toEqual(['chat-1'])
})

test('past the limit a new child takes the place of the oldest finished one', () => {
  const full = Array.from({ length: MAX_TABS - 1 }, (_, index) => child(index + 2)).reduce(activate, firstTabs(1))
  const tabs = welcome(full, 1, 99, (tab) => keyOf(tab) === 'subagent-5')
  expect(keys(tabs)).toEqual([...keys(full).filter((key) => key !== 'subagent-5'), 'subagent-99'])
  expect(keys(welcome(full, 1, 99, never))).toEqual(keys(full))
})
