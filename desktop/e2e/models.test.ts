// Choosing a model, what it costs, and what a full context looks like.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { newWindow, PARENT, startChat, TOKEN } from './rig'
import { Model } from './rig/model'
import { Server } from './rig/server'

test('the chosen model is called, the cost counts a child that is still running, and the model is changed between runs', async () => {
  const model = new Model()
  onTestFinished(() => model.stop())
  const url = await model.start()
  const server = new Server({ MIDCOURSE_TOKEN: TOKEN, MIDCOURSE_CONFIG: 'config.toml', MIDCOURSE_MODEL_URL: url })
  onTestFinished(() => server.remove())
  const config = `model = "small"
    models.small = { url = "${url}" }
    models.large = { url = "${url}", model_id = "large-2", prices = { input = 100.0, output = 1000.0 } }`
  writeFileSync(join(server.workspace, 'config.toml'), config)
  await server.start()

  const window = await newWindow(server, TOKEN)
  await window.page.goto('/')
  await window.page.getByLabel('Model').selectOption('large (large-2)')
  await window.page.getByLabel('Task').fill(PARENT)
  await window.button('Start').click()
  const turn = await model.next(PARENT)
  expect(turn.request).toMatchObject({ model: 'large-2' })

  // Each reply takes 100 tokens and gives 10.
  turn.call(['spawn_subagent', { agent_type: 'researcher', task: 'Look around' }])
  ;(await model.next('Look around')).call(['glob_search', { pattern: '*' }])
  const last = await model.next('Look around')
  await window.shows(/Total\s+220\s+Cost\s+0\.04$/, window.panel)
  last.finish('Nothing.')
  await window.shows('220 tokens · cost 0.04', window.call('spawn_subagent'))

  await window.button('Stop').click()
  await window.button('Stop').waitFor({ state: 'detached' })
  await model.next(PARENT)
  await window.choose(window.button('large'), 'small')
  await window.button('small').waitFor()
  await window.send('Go on')
  expect((await model.next(PARENT)).request).toMatchObject({ model: 'small' })
})

test('a compaction shows while it runs, then as a row that unfolds to its summary', async () => {
  const chat = await startChat()
  const { window, model } = chat
  for (const round of [1, 2, 3, 4]) {
    chat.turn.say(`Round ${round}. ${'Some words. '.repeat(20)}`)
    await chat.call(['glob_search', { pattern: `*.${round}` }])
  }
  await window.shows('Find *.4')
  chat.turn.refuse("This model's maximum context length is 8192 tokens")
  await window.shows('Summarizing the earlier conversation')
  ;(await model.next('<record>')).finish('Four searches found **nothing**.')
  await window.button('Earlier conversation summarized').press('Enter')
  await window.shows(/Round 1\.[^]*Four searches found nothing\./)
})

test('a compaction can be asked for, and one that fails says so', async () => {
  const chat = await startChat()
  const { window, model } = chat
  for (const round of [1, 2, 3, 4]) {
    chat.turn.say(`Round ${round}. ${'Some words. '.repeat(20)}`)
    await chat.call(['glob_search', { pattern: `*.${round}` }])
  }
  chat.turn.finish('Done.')
  await window.shows('Done.')
  await window.button('Stop').waitFor({ state: 'detached' })
  await window.choose(window.button('cued'), 'Compact now')
  ;(await model.next('<record>')).refuse('No credit')
  await window.shows('could not be summarized')
  await window.page.reload()
  await window.shows('could not be summarized')
})
