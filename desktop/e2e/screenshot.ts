// Takes docs/desktop.png: the demo, run on this repository, just after its correction.

import { resolve } from 'node:path'
import { test } from 'vitest'
import { newWindow, startServer } from './rig'

const ROOT = resolve(import.meta.dirname, '../..')

test('the screenshot', async () => {
  const server = await startServer({}, ROOT)
  const window = await newWindow(server, undefined, { viewport: { width: 1360, height: 940 }, deviceScaleFactor: 1.5 })
  await window.page.goto(server.link)
  await window.button('Run the demo').click()
  await window.call('subagent_followup').waitFor({ timeout: 60_000 })
  await window.shows(/\S+ \S+ \S+ \S+ \S+ \S+/, window.call('subagent_followup').locator('.excerpt'))
  await window.page.mouse.move(0, 0)
  await window.page.screenshot({ path: resolve(ROOT, 'docs/desktop.png') })
})
