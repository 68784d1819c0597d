// The review tab: net changes, work on branches, and taking changes back.

import { expect, test } from 'vitest'
import { PARENT, startChat } from './rig'
import type { Window } from './rig/window'

async function confirm(window: Window, action: string, says: string | RegExp): Promise<void> {
  await window.button(action).click()
  await window.shows(says, window.dialog)
  await window.button(action, window.dialog).click()
}

async function finish(window: Window, says: string | RegExp): Promise<void> {
  await window.shows(says, window.dialog)
  await window.button('Done').click()
}

test('two children that edit one file twice each have a net diff, and a branch is shown apart until it is applied', async () => {
  const chat = await startChat()
  const { window, server } = chat
  const { page } = window
  server.write('list.txt', 'one\n2\n3\n4\n5\n6\n7\n8\nnine\n')
  server.commit()
  const apart = await chat.spawn('Change the end', 'coder', 'worktree')
  const spare = await chat.spawn('Add a spare', 'coder', 'worktree')
  const shared = await chat.spawn('Change the start', 'coder')
  for (const [child, from, to] of [
    [shared, 'one', 'first'],
    [apart, 'nine', 'last'],
  ] as const) {
    await child.call(['edit_file', { path: 'list.txt', old_string: from, new_string: 'between' }])
    await child.call(['edit_file', { path: 'list.txt', old_string: 'between', new_string: to }])
    child.turn.finish('Done.')
  }
  await spare.call(['write_file', { path: 'spare.txt', content: 'x' }])
  spare.turn.finish('Done.')
  await window.shows(/midcourse\/\w+\/add-a-spare/)
  await chat.call(['wait_subagents', {}])

  const changed = (): Promise<string[]> => page.locator('.diff-line:is(.added, .deleted) code').allInnerTexts()
  await window.button('Review').click()
  await expect.poll(changed).toEqual(['one', 'first'])
  await window.shows(/change-the-end[^]*add-a-spare/, page.locator('.branches'))

  await page.getByLabel('Whose changes').selectOption(`coder #${apart.id}: Change the end`)
  await expect.poll(changed).toEqual(['nine', 'last'])
  await confirm(window, 'Apply', 'list.txt')
  await window.shows('Applied', page.locator('.branches'))
  expect(server.read('list.txt')).toMatch(/^first[^]*last\n$/)
  await confirm(window, 'Undo', 'list.txt')
  await finish(window, 'put back')
  expect(server.read('list.txt')).toMatch(/^first[^]*nine\n$/)
  await confirm(window, 'Redo', 'made again')
  await finish(window, 'changed again')

  await page.getByLabel('Whose changes').selectOption('All changes to the workspace')
  await expect.poll(changed).toEqual(['one', 'first', 'nine', 'last'])
  await confirm(window, 'Discard', 'spare.txt')
  await page.locator('.branches').waitFor({ state: 'detached' })
  expect(server.read('spare.txt')).toBeUndefined()
})

test('a task’s files are labelled, and undo and redo say which they changed and which they left', async () => {
  const chat = await startChat({ permissionLevel: 'FULL' }, { MIDCOURSE_MAX_UNDO_FILE_BYTES: '1000' })
  const { window, server } = chat
  for (const name of ['gone', 'old-name', 'mine']) server.write(name, `${name}\n`)
  const child = await chat.spawn('Shuffle the files', 'coder')
  const command = String.raw`rm gone; mv old-name new-name; printf 'a\0b' > picture; seq 1000 > large; echo theirs > mine`
  await child.call(['shell', { command }])
  child.turn.finish('Done.')
  await window.tab(/^Completed coder/).waitFor()
  await window.choose(window.button(/^Steer coder/, window.panel), 'Review its changes')
  await window.shows(
    /gone\s+Deleted[^]*large\s+New file\s+Too large[^]*old-name → new-name\s+Renamed[^]*picture\s+New file\s+Binary/,
    window.page.locator('.changed-files'),
  )

  server.write('mine', 'edited by hand\n')
  await confirm(window, 'Undo', 'gone')
  await finish(window, /were put back[^]*gone[^]*left as[^]*mine\s+Someone else has changed it/)
  expect([server.read('gone'), server.read('mine')]).toEqual(['gone\n', 'edited by hand\n'])
  await confirm(window, 'Redo', 'made again')
  await finish(window, /changed again[^]*gone/)
  expect(server.read('gone')).toBeUndefined()
})

test('a turn that wrote 1,000 files is reviewed with few of them drawn, and is undone from its message', async () => {
  const chat = await startChat({ permissionLevel: 'FULL' })
  const { window, server } = chat
  const { page } = window
  await chat.call(['shell', { command: 'for n in $(seq 1000); do echo "line $n" > file-$n; done' }])
  chat.turn.finish('Done.')
  await window.shows('and 992 more')
  await window.button('Review').click()
  await window.shows(/1,?000 files\s+\+1000/, page.getByRole('main'))
  expect(await page.locator('.file').count()).toBeLessThan(100)
  await page.getByLabel('Filter by path').fill('file-777')
  await window.shows('line 777', page.locator('.changed-files'))

  await window.tab('Chat').click()
  await confirm(window, 'Undo the changes since this message', /1,?000 files/)
  await finish(window, 'were put back')
  expect(server.read('file-777')).toBeUndefined()
  await window.tab('Review').click()
  await window.shows('No changes', page.getByRole('main'))
  await confirm(window, 'Redo', 'last undo')
  await finish(window, 'changed again')
  expect(server.read('file-777')).toBe('line 777\n')
})

test('a child’s row and its review follow its net change, through stacked edits, a rewind, a follow-up and an undo', async () => {
  const chat = await startChat()
  const { window, server } = chat
  const row = window.panel.locator('.children li')
  const edit = (from: string, to: string): Promise<void> =>
    child.call(['edit_file', { path: 'list.txt', old_string: from, new_string: to }])
  const followUp = (more: object): Promise<void> =>
    chat.call(['subagent_followup', { child_session_id: child.id, task: 'Again', ...more }])
  server.write('list.txt', 'one\n')
  const child = await chat.spawn('Change the list', 'coder')
  await window.tab(/Change the list/).press('Delete')
  await window.button('Review').click()
  await edit('one', 'two')
  await window.shows('+1 −1', row)
  await edit('two', 'three\nfour')
  await window.shows('+2 −1', row)
  await window.shows(/1 file\s+\+2 −1/, window.page.getByRole('main'))

  await followUp({ rewind: true })
  await child.next()
  await window.shows(/^[^+]+$/, row)
  await edit('one', 'first')
  child.turn.finish('Done.')
  await chat.call(['wait_subagents', {}])
  await followUp({})
  await child.next()
  await edit('first', 'a\nb\nc')
  child.turn.finish('Done.')
  await window.shows(/Completed[^]*\+3 −1/, row)
  await window.choose(window.button(/^Steer coder/, window.panel), 'Undo')
  await window.button('Undo', window.dialog).click()
  await finish(window, 'was put back')
  await window.shows('+1 −1', row)
  await window.page.reload()
  await window.shows('+1 −1', row)
})

test('work that is not all on its branch says so on the card, in the report and in the review', async () => {
  const chat = await startChat({ permissionLevel: 'FULL' })
  const { window, server } = chat
  server.commit()
  const child = await chat.spawn('Start a library', 'coder', 'worktree')
  await child.call(['shell', { command: 'echo a > outer; git init -q nested; echo b > nested/inner' }])
  child.turn.finish('Done.')
  await chat.call(['wait_subagents', {}])
  const warning = /may not all be on the branch[^]*nested/
  await window.shows(warning, window.call('spawn_subagent'))
  await window.page.reload()
  await window.shows(warning, window.call('spawn_subagent'))
  await window.shows(warning, window.call('wait_subagents'))
  await window.button('Review').click()
  await window.shows(warning, window.page.locator('.branches'))
  await (await chat.openAgain({ locale: 'zh-CN' })).shows('可能没有全部提交到分支')
})

test('an approval to apply a branch shows the diffs of all its tasks, and nothing is applied before it is allowed', async () => {
  const chat = await startChat()
  const { window, server } = chat
  server.commit()
  const child = await chat.spawn('Add notes', 'coder', 'worktree')
  await child.call(['write_file', { path: 'first.md', content: 'The first note\n' }])
  child.turn.finish('Done.')
  await chat.call(['wait_subagents', {}])
  await chat.call(['subagent_followup', { child_session_id: child.id, task: 'One more' }])
  const { task_id } = JSON.parse(chat.turn.result)
  await child.next()
  await child.call(['write_file', { path: 'second.md', content: 'The second note\n' }])
  child.turn.finish('Done.')
  await chat.call(['wait_subagents', {}])

  await server.api('PATCH', `/sessions/${chat.id}`, { permissionLevel: 'READ_ONLY' })
  chat.turn.call(['apply_changes', { task_id }])
  const approval = window.page.getByRole('form', { name: 'Allow apply_changes?' })
  await window.shows(/2 files[^]*first\.md[^]*The first note[^]*second\.md[^]*The second note/, approval)
  expect(await window.barriers()).toEqual([])
  expect(server.read('first.md')).toBeUndefined()
  await window.button('Allow').click()
  await chat.model.next(PARENT)
  expect([server.read('first.md'), server.read('second.md')]).toEqual(['The first note\n', 'The second note\n'])
  await window.shows('Applied', window.call('subagent_followup'))
})
