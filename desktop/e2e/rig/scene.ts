// Chats that have a little of everything in them.

import { PARENT, startChat, type Chat } from '.'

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

/** Everything that can go wrong has, and a command is still printing. */
export async function startTroubledChat(): Promise<Chat> {
  const chat = await startChat({ permissionLevel: 'FULL' })
  const { server, model, window, id } = chat
  for (const name of ['gone.txt', 'old.txt']) server.write(name, `${name}\n`)
  server.commit()
  const failing = await chat.spawn('Measure the pool under load')
  failing.turn.refuse('Insufficient credits')
  const nested = await chat.spawn('Start a library of its own', 'coder', 'worktree')
  await nested.call(['shell', { command: 'echo a > outer; git init -q nested; echo b > nested/inner' }])
  nested.turn.finish('- [x] The library\n- [ ] Its tests, in [tests/pool.rs](tests/pool.rs)\n\n**注意：**尚未测试。')
  await chat.call(['wait_subagents', {}])
  await chat.call(['shell', { command: String.raw`rm gone.txt; mv old.txt new.txt; printf 'a\0b' > logo.bin; exit 1` }])
  chat.turn.say('The first half of')
  chat.turn.cutOff()
  ;(await model.next(PARENT)).refuse('The prompt was flagged')
  await window.shows('The run failed')

  const picture = await window.page.screenshot({ clip: { x: 0, y: 0, width: 480, height: 300 } })
  const images = [`data:image/png;base64,${picture.toString('base64')}`]
  await server.api('POST', `/sessions/${id}/messages`, { content: 'Try again. This is what I see.', images })
  chat.turn = await model.next(PARENT)
  await server.api('PATCH', `/sessions/${id}`, { permissionLevel: 'READ_ONLY' })
  const denied = chat.call(['write_file', { path: 'notes.md', content: 'Notes\n' }])
  await window.page.getByLabel('Reason for a denial').fill('Keep notes out of the repository')
  await window.button('Deny').click()
  await denied
  await server.api('POST', `/sessions/${id}/side-tasks`, { content: 'Explain the pool' })
  ;(await model.next('Explain the pool')).finish('It keeps connections open between requests.')
  await server.api('PATCH', `/sessions/${id}`, { permissionLevel: 'FULL' })
  chat.turn.call(
    ['shell', { command: 'seq -f "Compiling part %g" 9; until [ -e never ]; do sleep 1; done' }],
    ['glob_search', { pattern: '*.rs' }],
  )
  await window.shows('Compiling part 9')
  await window.send('And then the docs')
  return chat
}
