// Wire values for unit tests, in which only what matters is spelled out.

import type { Execution, Message } from '../server/wire'

export const message = (id: number, role: Message['role'], fields: Partial<Message> = {}): Message => ({
  id,
  role,
  content: `text ${id}`,
  toolCalls: [],
  metadata: {},
  fileChanges: [],
  createdAt: '2030-01-01T00:00:00Z',
  ...fields,
})

/** `from` and `to` are seconds since the epoch. */
export const execution = (id: number, fields: Partial<Execution> = {}, from = 0, to?: number): Execution => ({
  id,
  userId: 1,
  parentSessionId: 1,
  childSessionId: 100 + id,
  invocationType: 'BACKGROUND',
  taskDescription: 'task',
  status: to === undefined ? 'RUNNING' : 'COMPLETED',
  firstTaskId: id,
  undone: false,
  deliveryStatus: 'PENDING',
  startedAt: new Date(from * 1000).toISOString(),
  completedAt: to === undefined ? null : new Date(to * 1000).toISOString(),
  totalRounds: 0,
  totalToolCalls: 0,
  totalPromptTokens: 0,
  totalCompletionTokens: 0,
  totalCachedTokens: 0,
  ...fields,
})
