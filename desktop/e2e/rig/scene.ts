// A chat that has a little of everything in it.

import { startChat, type Chat } from '.'

export async function startBusyChat(): Promise<Chat> {
  const chat = await startChat({ permissionLevel: 'FULL' })
  const { server } = chat
  server.write('pool.rs', 'pub struct Pool;\n')
  server.commit()
  chat.turn.think('The work splits in three.')
  chat.turn.say(
    'I will split this up:\n\n1. Find the **leak** in `pool.rs`\n2. Fix it, as [the docs](https://example.com) say',
  )
  const stray = await chat.spawn('Find out why connections leak under load', 'coder')
  await stray.call(['write_file', { path: 'LICENCES.md', content: '# Licences\n' }])
  stray.turn.say('The licence of this project is')
  const coder = await chat.spawn('Close idle connections in the pool', 'coder', 'worktree')
  const content =
    '/// Closes what has been idle.\npub fn sweep(pool: &mut Pool) {\n    pool.retain(|c| c.idle() < 30);\n}\n'
  await coder.call(['write_file', { path: 'src/sweep.rs', content }])
  coder.turn.finish('Added `sweep`, which closes idle connections.')
  await chat.call(['wait_subagents', { until: 'any' }])
  await chat.call(['subagent_followup', { child_session_id: stray.id, task: 'Leave the licence. Read the pool.' }])
  await stray.next()
  const options = [
    { label: 'Production', description: 'The last hour' },
    { label: 'Staging', description: 'The load test' },
  ]
  stray.turn.say('I need to know where to look.')
  stray.turn.call([
    'ask_user_questions',
    { questions: [{ question: 'Which logs should I read?', header: 'Logs', options }] },
  ])
  await chat.call(['write_file', { path: 'idle.rs', content }], ['shell', { command: 'test -e Cargo.toml' }])
  chat.turn.say(
    '| File | Lines |\n| - | -: |\n| pool.rs | 4 |\n\n```rust\nlet idle = sweep(&mut pool, "all"); // 30 s\n```',
  )
  await server.api('PATCH', `/sessions/${chat.id}`, { permissionLevel: 'READ_ONLY' })
  chat.turn.call(
    ['edit_file', { path: 'pool.rs', old_string: 'Pool;', new_string: 'Pool(Vec<Connection>);' }],
    ['shell', { command: 'cargo test' }],
  )
  return chat
}
