// A chat that has a little of everything in it.

import { startChat, type Chat } from '.'

export async function startBusyChat(): Promise<Chat> {
  const chat = await startChat()
  const { model } = chat
  chat.turn.think('The work splits in three.')
  chat.turn.say(
    'I will split this up:\n\n1. Find the **leak** in `pool.rs`\n2. Fix it, as [the docs](https://example.com) say',
  )
  const stray = await chat.spawn('Find out why connections leak under load')
  stray.turn.say('The licence of this project is')
  const coder = await chat.spawn('Close idle connections in the pool', 'coder')
  const content =
    '/// Closes what has been idle.\npub fn sweep(pool: &mut Pool) {\n    pool.retain(|c| c.idle() < 30);\n}\n'
  coder.turn.call(['write_file', { path: 'src/pool.rs', content }])
  ;(await model.next('Close idle connections in the pool')).finish('Added `sweep`, which closes idle connections.')
  await chat.call(['wait_subagents', { until: 'any' }])
  await chat.call(['subagent_followup', { child_session_id: stray.id, task: 'Leave the licence. Read the pool.' }])
  const options = [
    { label: 'Production', description: 'The last hour' },
    { label: 'Staging', description: 'The load test' },
  ]
  const questions = [{ question: 'Which logs should I read?', header: 'Logs', options }]
  ;(await model.next('Find out why connections leak under load')).call(['ask_user_questions', { questions }])
  chat.turn.say(
    '| File | Lines |\n| - | -: |\n| pool.rs | 4 |\n\n```rust\nlet idle = sweep(&mut pool, "all"); // 30 s\n```',
  )
  chat.turn.call(['shell', { command: 'cargo fetch', network: true }])
  return chat
}
