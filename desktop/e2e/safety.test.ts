// Text stays text, under a policy that would stop it if it did not.

import { expect, test } from 'vitest'
import { startChat, startServer, TOKEN } from './rig'

test('script and image tags from a model, a tool or a user stay inert', async () => {
  const chat = await startChat()
  const { window, server } = chat
  const tags = `<script>window.ran = 1</script><img src="${server.url}/seen.png" onerror="window.ran = 1">`
  const requested: string[] = []
  window.page.on('request', (request) => requested.push(request.url()))

  chat.turn.think(tags)
  chat.turn.say(
    `${tags}\n\n![picture](${server.url}/seen.png) [run](javascript:window.ran=1) [in](#signin=x) main.rs\n\n`,
  )
  chat.turn.say(`| a |\n| -: |\n| ${tags} |\n\n\`\`\`html\n${tags}\n\`\`\`\n`)
  await chat.call(['write_file', { path: 'page.html', content: tags }], ['read_file', { path: 'page.html' }])
  await chat.spawn(tags)
  await window.send(tags)
  for (const tool of ['write_file', 'read_file']) {
    await window.unfold(tool)
    await window.shows(tags, window.call(tool))
  }
  for (const part of ['td', '.queued', '.diff-line', '.child .task', '.children', '[role=tab]']) {
    await window.shows('<script>', window.page.locator(part))
  }
  await window.shows('<script>', window.transcript.locator('.markdown .hljs-tag'))

  const links = (): Promise<string[]> =>
    window.transcript.locator('a[href]').evaluateAll((all: HTMLAnchorElement[]) => all.map((a) => `${a.href} ${a.rel}`))
  // The picture, and the address in the tags of the first paragraph and of the table.
  await expect.poll(links).toEqual(Array(3).fill(`${server.url}/seen.png noopener noreferrer`))
  expect(await window.page.locator('main :is(script, img), aside :is(script, img)').count()).toBe(0)
  expect(await window.page.evaluate('window.ran')).toBeUndefined()
  expect(requested.filter((url) => url.includes('seen.png'))).toEqual([])
})

test('the page comes under a policy, and its assets come compressed and cached', async () => {
  const server = await startServer({ MIDCOURSE_TOKEN: TOKEN })
  const page = await fetch(server.url)
  expect(page.headers.get('content-security-policy')).toMatch(
    /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  )
  expect(page.headers.get('cache-control')).toBe('no-cache')
  const again = await fetch(server.url, { headers: { 'if-none-match': page.headers.get('etag') ?? '' } })
  expect(again.status).toBe(304)

  const assets = (await page.text()).match(/\/assets\/[^"]+/g) ?? []
  expect(assets.length).toBeGreaterThan(1)
  for (const [accepted, expected] of [
    ['gzip, br', 'br'],
    ['gzip, br;q=0', 'gzip'],
    ['identity', null],
  ] as const) {
    const { headers } = await fetch(server.url + assets[0], {
      method: 'HEAD',
      headers: { 'accept-encoding': accepted },
    })
    expect([headers.get('content-encoding'), headers.get('cache-control')]).toEqual([
      expected,
      expect.stringContaining('immutable'),
    ])
  }
})

test('the first load of a session is under 300 KB', async () => {
  const chat = await startChat()
  await chat.spawn('Look around')
  const window = await chat.openAgain()
  await window.shows('View process')
  const bytes = await window.page.evaluate(async () => {
    await document.fonts.ready
    const entries = performance.getEntries().filter((entry) => entry instanceof PerformanceResourceTiming)
    return entries.reduce((sum, entry) => sum + entry.transferSize, 0)
  })
  console.log(`first load: ${bytes} bytes`)
  expect(bytes).toBeGreaterThan(100_000)
  expect(bytes).toBeLessThan(300_000)
})
