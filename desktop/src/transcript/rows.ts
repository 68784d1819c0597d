// Turns stored messages into the rows that a transcript shows, with each tool result beside its call.

import type { Message } from '../server/wire'
import { asText } from './json'

export interface CallResult {
  text: string
  failed: boolean
}

export interface Call {
  id: string
  name: string
  /** JSON text, which is incomplete while it streams. */
  arguments: string
  /** The model is still writing the reply that it is part of. */
  streaming?: boolean
  result?: CallResult
  /** The stored result, which lists the files that the call changed. */
  resultMessage?: Message
}

/** Why a `USER` message is in a child's transcript. */
export type Turn = 'first' | 'later' | 'correction' | 'hint'

/** How a reply ended, if not as an answer or with calls. */
export type ReplyEnding = 'interrupted' | 'length' | 'refusal' | 'empty'

export type Row = { key: string } & (
  | { kind: 'user'; message: Message; turn: Turn }
  | { kind: 'reply'; message: Message; ending?: ReplyEnding }
  | { kind: 'reports' | 'corrected' | 'failure' | 'summary' | 'notice'; message: Message }
  | { kind: 'call'; call: Call }
)

const NOTICES = [
  ['subagentOutcomes', 'reports'],
  ['runError', 'failure'],
  ['compaction', 'summary'],
] as const

function endingOf({ metadata, content, toolCalls }: Message): ReplyEnding | undefined {
  if (metadata.interrupted === true) return 'interrupted'
  if (metadata.finishReason === 'length') return 'length'
  if (metadata.finishReason === 'refusal' || metadata.finishReason === 'content_filter') return 'refusal'
  return content.trim() || toolCalls.length > 0 ? undefined : 'empty'
}

function turnOf({ metadata }: Message, earlier: readonly Row[], fromStart: boolean): Turn {
  if (metadata.hint === true) return 'hint'
  // Waiting hints, and word of a rewind, come between a correction and its notice.
  const last = earlier.findLast((row) => row.kind !== 'notice' && !(row.kind === 'user' && row.turn === 'hint'))
  if (last?.kind === 'corrected') return 'correction'
  return fromStart && !last ? 'first' : 'later'
}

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
      if (last?.kind === 'reply' && last.ending === 'interrupted') last.ending = undefined
      rows.push({ key, kind: 'corrected', message })
    } else if (message.role === 'USER') {
      rows.push({ key, kind: 'user', message, turn: turnOf(message, rows, fromStart) })
    } else if (message.role === 'SYSTEM') {
      rows.push({ key, kind: NOTICES.find(([mark]) => metadata[mark])?.[1] ?? 'notice', message })
    } else if (message.role === 'ASSISTANT') {
      const ending = endingOf(message)
      if (message.content.trim() || message.thinkingContent || ending)
        rows.push({ key, kind: 'reply', message, ending })
      for (const [index, { id, function: called }] of message.toolCalls.entries()) {
        const call = { id, ...called }
        open.set(id, call)
        rows.push({ key: `${key}.${index}`, kind: 'call', call })
      }
    } else {
      const id = message.toolCallId ?? ''
      const call = open.get(id) ?? { id, name: asText(metadata.toolName) ?? '', arguments: '' }
      // Its call is on an older page.
      if (!open.delete(id)) rows.push({ key, kind: 'call', call })
      call.result = { text: message.content, failed: metadata.status === 'error' }
      call.resultMessage = message
    }
  }
  return rows
}
