// History from `midcourse import mao`. It needs a database: `../.ci/mariadb npm run e2e`.

import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { test } from 'vitest'
import type { Session } from '../src/server/wire'
import { newWindow, startServer, TOKEN } from './rig'
import { BINARY } from './rig/server'

const MYSQL_URL = process.env.MIDCOURSE_TEST_MYSQL_URL ?? ''

/** Returns the URL of a new database with the importer's own sample in it. */
function loadSample(): string {
  const { hostname, port } = new URL(MYSQL_URL)
  const name = `desktop_${Date.now()}`
  const read = (file: string): string =>
    readFileSync(new URL(`../../tests/e2e/import/${file}`, import.meta.url), 'utf8')
  const input = `CREATE DATABASE ${name}; USE ${name};\n${read('schema.sql')}${read('sample.sql')}`
  execFileSync('mariadb', ['--no-defaults', `--host=${hostname}`, `--port=${port}`, '--user=root'], { input })
  return `${MYSQL_URL}/${name}`
}

test.runIf(MYSQL_URL)('an imported delegate card shows its summary and opens its child’s tab', async () => {
  const server = await startServer({ MIDCOURSE_TOKEN: TOKEN })
  // Takes the first id, so that no imported session keeps the one it had.
  await server.api('POST', '/sessions', {})
  await server.kill()
  const words = ['import', 'mao', '--from', loadSample(), '--data-dir', server.dataDir]
  execFileSync(BINARY, words, { env: { HOME: server.workspace }, stdio: 'pipe' })
  await server.start()

  const [imported] = await server.api<Session[]>('GET', '/sessions?keyword=缓存')
  const window = await newWindow(server, TOKEN)
  await window.page.goto(`/#/sessions/${imported?.id}`)
  await window.shows(/Delegated to subagent #3 \(succeeded\)/, window.call('delegate'))
  await window.shows(/Followed up subagent #3 \(cancelled\)/, window.call('delegate_followup'))
  await window.button('View process', window.call('delegate')).press('Enter')
  await window.isOnTab(/Find the cache|And its size/)
  await window.shows(/Find the cache[^]*It is in cache\.ts\.[^]*And its size\?/)
})
