// Imported history, with the `delegate` calls that are no longer tools.

import { test } from 'vitest'
import type { Message } from '../src/server/wire'
import { message } from '../src/transcript/samples'
import { newWindow, startChat, TOKEN } from './rig'

function exchange(id: number, name: string, summary: string, asked: object, answer: object): Message[] {
  // Imported history can use one call id twice.
  const toolCalls = [{ id: 'call_1', type: 'function', function: { name, arguments: JSON.stringify(asked) }, summary }]
  return [
    message(id, 'ASSISTANT', { content: '', toolCalls }),
    message(id + 1, 'TOOL', {
      toolCallId: 'call_1',
      content: JSON.stringify(answer),
      metadata: { toolName: name, status: 'success' },
    }),
  ]
}

test('old calls keep their summaries and “View process”, and an old report shows its text', async () => {
  const chat = await startChat()
  const { id } = await chat.spawn('Read the logs')
  const done = { child_session_id: id, rounds: 3, tool_calls: 5 }
  const subagentOutcomes = [{ taskId: 1, childSessionId: id, status: 'COMPLETED' }]
  const messages = [
    ...exchange(
      901,
      'delegate',
      `Delegated to subagent #${id} (succeeded)`,
      { task: 'Old task' },
      { ...done, success: true },
    ),
    ...exchange(
      903,
      'delegate_followup',
      `Followed up subagent #${id} (cancelled)`,
      { task: 'Again' },
      { ...done, success: false, cancelled: true },
    ),
    message(905, 'SYSTEM', { content: 'The logs were clean.', metadata: { subagentOutcomes } }),
  ]
  const window = await newWindow(chat.server, TOKEN)
  // No route can write such history, so it stands in for the parent's page of messages.
  await window.page.route(`**/sessions/${chat.id}/messages?*`, (route) =>
    route.fulfill({ json: { data: { messages, hasMore: false } } }),
  )
  await window.page.goto(`/#/sessions/${chat.id}`)

  await window.shows(
    /Delegated to subagent #\d+ \(succeeded\)[^]*Completed[^]*3 rounds · 5 tool calls/,
    window.call('delegate'),
  )
  await window.shows(/Followed up subagent #\d+ \(cancelled\)[^]*Cancelled/, window.call('delegate_followup'))
  await window.shows(/Report from #\d+\s+The logs were clean\./)
  await window.button('View process', window.call('delegate')).press('Enter')
  await window.isOnTab('Read the logs')
})
