// Turns stored messages into the rows that a transcript shows, with each tool result beside its call.

import type { FileChange, Message } from '../server/wire'
import { asText } from './json'

export interface CallResult {
  text: string
  failed: boolean
  summary: string
}

export interface Call {
  id: string
  name: string
  /** JSON text, which is incomplete while it streams. */
  arguments: string
  summary: string
  result?: CallResult
  /** The stored result, which lists the files that the call changed. */
  resultMessage?: Message
}

/** Why a `USER` message is there. In a child's transcript it is the parent that speaks. */
export type Turn = 'first' | 'later' | 'correction'

export type Row = { key: string } & (
  | { kind: 'user'; message: Message; turn: Turn }
  | { kind: 'reply'; message: Message; cutShort: boolean }
  | { kind: 'reports' | 'corrected' | 'failure' | 'summary' | 'notice'; message: Message }
  | { kind: 'call'; call: Call }
)

const NOTICES = [
  ['subagentOutcomes', 'reports'],
  ['runError', 'failure'],
  ['compaction', 'summary'],
] as const

/** `fromStart` says that no older page exists. */
export function rowsOf(messages: readonly Message[], fromStart: boolean): Row[] {
  const rows: Row[] = []
  // Imported history can use an id twice, so a result goes to the nearest earlier call.
  const open = new Map<string, Call>()

  for (const message of messages) {
    const key = String(message.id)
    const { metadata } = message
    if (metadata.subagentCorrectionInterrupted) {
      // The notice says it already.
      const last = rows.at(-1)
      if (last?.kind === 'reply') last.cutShort = false
      rows.push({ key, kind: 'corrected', message })
    } else if (message.role === 'USER') {
      const corrects = rows.at(-1)?.kind === 'corrected'
      const turn = corrects ? 'correction' : fromStart && rows.length === 0 ? 'first' : 'later'
      rows.push({ key, kind: 'user', message, turn })
    } else if (message.role === 'SYSTEM') {
      rows.push({ key, kind: NOTICES.find(([mark]) => metadata[mark])?.[1] ?? 'notice', message })
    } else if (message.role === 'ASSISTANT') {
      const cutShort = metadata.interrupted === true
      if (message.content.trim() || message.thinkingContent) rows.push({ key, kind: 'reply', message, cutShort })
      for (const [index, { id, function: called, summary }] of message.toolCalls.entries()) {
        const call = { id, ...called, summary }
        open.set(id, call)
        rows.push({ key: `${key}.${index}`, kind: 'call', call })
      }
    } else {
      const id = message.toolCallId ?? ''
      const call = open.get(id) ?? { id, name: asText(metadata.toolName) ?? '', arguments: '', summary: '' }
      // Its call is on an older page.
      if (!open.delete(id)) rows.push({ key, kind: 'call', call })
      call.result = {
        text: message.content,
        failed: metadata.status === 'error',
        summary: asText(metadata.summary) ?? '',
      }
      call.resultMessage = message
    }
  }
  return rows
}

export interface ChangedFile {
  path: string
  changes: FileChange[]
  added: number
  deleted: number
}

/** A message's changes, gathered by file. */
export function changedFiles(changes: readonly FileChange[]): ChangedFile[] {
  const files = new Map<string, ChangedFile>()
  for (const change of changes) {
    const file = files.get(change.path) ?? { path: change.path, changes: [], added: 0, deleted: 0 }
    file.changes.push(change)
    file.added += change.linesAdded
    file.deleted += change.linesDeleted
    files.set(change.path, file)
  }
  return [...files.values()]
}
