// In Chinese, all of the product's own text is Chinese.

import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { newWindow, PARENT, startChat, startServer, TOKEN } from './rig'
import type { Session } from '../src/server/wire'

const CHINESE = { locale: 'zh-CN' }
const ENGLISH_WORDS = /[a-z]+ [a-z]+ [a-z]+/

test('the demo, its calls and a refusal', async () => {
  const server = await startServer({})
  const window = await newWindow(server, undefined, CHINESE)
  const { page } = window
  await page.goto(server.link)
  await page.getByLabel('工作区').fill('/不存在')
  await window.button('创建会话').click()
  await window.shows('/不存在 不能作为工作区', page.getByRole('alert'))
  await window.button('运行演示').click()
  await window.call('subagent_followup').waitFor({ timeout: 60_000 })
  const shown = await window.shows('以上是脚本演示')
  expect(shown).toMatch(/已纠偏中断[^]*等待子代理/)
  expect(shown).not.toMatch(ENGLISH_WORDS)
})

test('warnings about agent files, instructions and MCP servers', async () => {
  const server = await startServer({ MIDCOURSE_TOKEN: TOKEN })
  mkdirSync(join(server.workspace, '.claude/agents'), { recursive: true })
  server.write('.claude/agents/plain.md', 'Only a body')
  server.write('.claude/agents/poet.md', '---\nmodel: sonnet\n---\nWrite.')
  server.write('AGENTS.md', '@missing.md')
  server.write('settings.toml', '[mcp.servers.mute]\ncommand = "false"\n[mcp.servers.none]\ncommand = "/none"\n')
  await server.kill()
  server.settings.MIDCOURSE_CONFIG = join(server.workspace, 'settings.toml')
  await server.start()

  const { id } = await server.api<Session>('POST', '/sessions', { workspace: server.workspace })
  await server.api('POST', `/sessions/${id}/tools/spawn_subagent`, { agent_type: 'poet', task: '写诗' })
  const window = await newWindow(server, TOKEN, CHINESE)
  await window.page.goto(`/#/sessions/${id}`)
  const shown = await window.shows(
    /MCP 服务器 mute 的工具：它已退出，退出码 1[^]*无法运行 \/none[^]*missing\.md：文件不存在[^]*plain\.md：文件开头没有[^]*模型 sonnet 未配置.*poet/,
  )
  expect(shown.replace('No such file or directory', '')).not.toMatch(ENGLISH_WORDS)
})

test('a wait and a failure keep only the provider’s own words, and unfold to the English', async () => {
  const chat = await startChat()
  const child = await chat.spawn('看看')
  const window = await chat.openAgain(CHINESE)
  child.turn.refuse('余额不足')
  await window.shows(/模型调用失败。\s+HTTP 400: 余额不足\s+请向模型服务商充值/, window.call('spawn_subagent'))
  await chat.call(['spawn_subagent', { agent_type: 'nobody', task: '看看' }], ['wait_subagents', {}])
  await window.shows(/没有这种代理类型[^]*的报告\s+模型调用失败/)

  chat.turn.refuse('请求有误')
  const shown = await window.shows(/运行失败\s+模型调用失败。\s+HTTP 400: 请求有误\s+请检查模型的设置/)
  expect(shown.replace(PARENT, '')).not.toMatch(ENGLISH_WORDS)
  await window.button('英文原文').last().press('Enter')
  await window.shows('The provider answered 400: 请求有误')

  await chat.window.send('继续')
  ;(await chat.model.next(PARENT)).busy('请求过多', 300)
  await window.shows(/模型服务商繁忙 · [^·]+后重试 · HTTP 429: 请求过多/)
})

test('a conflict, and word of what the user applied and discarded', async () => {
  const chat = await startChat()
  const { server } = chat
  server.write('list.txt', 'one\n')
  server.commit()
  const child = await chat.spawn('改写', 'coder', 'worktree')
  await child.call(['edit_file', { path: 'list.txt', old_string: 'one', new_string: 'theirs' }])
  child.turn.finish('好了。')
  await chat.call(['wait_subagents', {}])
  const window = await chat.openAgain(CHINESE)

  server.write('list.txt', 'mine\n')
  await window.choose(window.button(/^操控 coder/, window.panel), '应用')
  await window.button('应用', window.dialog).click()
  expect(await window.shows(/未能应用到以下文件.*list\.txt/, window.dialog)).not.toMatch(ENGLISH_WORDS)
  server.write('list.txt', 'one\n')
  await window.button('应用', window.dialog).click()
  await window.dialog.waitFor({ state: 'detached' })
  await server.api('POST', `/sessions/${chat.id}/executions/${child.taskId}/discard`)
  await chat.call(['glob_search', { pattern: '*' }])
  await window.shows(/你应用了子代理 #\d+ 的工作\s+你丢弃了子代理 #\d+ 的工作/)
})
