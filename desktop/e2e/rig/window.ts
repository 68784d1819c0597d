// One Chromium window on the desktop, which records anything that a page should never do.

import axe from 'axe-core'
import { existsSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'
import {
  chromium,
  type Browser,
  type BrowserContext,
  type BrowserContextOptions,
  type Locator,
  type Page,
} from 'playwright-core'
import { expect } from 'vitest'

/** A transcript draws only the rows in sight. A window is this tall so that a test's rows all are, and never move. */
const TALL = { width: 1360, height: 1400 }
export const LAPTOP = { width: 1360, height: 860 }

let launched: Promise<Browser> | undefined

function launch(): Promise<Browser> {
  const candidates = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium'))
  const executablePath = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path))
  if (!executablePath) throw new Error('Put chromium on the PATH, or name a browser in CHROMIUM')
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] })
}

/** Shows a build from Vite in place of the one in the binary, which spares a Cargo build. */
async function serveBuild(context: BrowserContext, origin: string, folder: string): Promise<void> {
  const policy = (await fetch(origin)).headers.get('content-security-policy') ?? ''
  await context.grantPermissions(['local-network-access'])
  await context.route(
    (url) => url.protocol === 'http:' && !url.pathname.startsWith('/api/'),
    (route) => {
      const path = resolve(folder, new URL(route.request().url()).pathname.slice(1) || 'index.html')
      return route.fulfill({ path, headers: { 'content-security-policy': policy } })
    },
  )
}

export class Window {
  /** Uncaught errors, breaches of the content security policy, and requests to other hosts. */
  readonly faults: string[] = []
  /** The frames that the page has sent, as `type sessionId`. */
  readonly sent: string[] = []

  private constructor(readonly page: Page) {}

  static async create(origin: string, options: BrowserContextOptions): Promise<Window> {
    const browser = await (launched ??= launch())
    const context = await browser.newContext({ viewport: TALL, locale: 'en-US', ...options })
    context.setDefaultTimeout(30_000)
    if (process.env.DESKTOP_BUILD) await serveBuild(context, origin, process.env.DESKTOP_BUILD)
    const window = new Window(await context.newPage())
    const { page, faults, sent } = window
    page.on('pageerror', (error) => faults.push(String(error.stack)))
    page.on('console', (line) => /Content Security Policy|TypeError/.test(line.text()) && faults.push(line.text()))
    page.on(
      'request',
      (request) =>
        request
          .url()
          .replace(/^blob:/, '')
          .startsWith(origin) || faults.push(request.url()),
    )
    page.on('websocket', (socket) =>
      socket.on('framesent', ({ payload }) => {
        const { type, sessionId } = JSON.parse(String(payload))
        sent.push(`${type} ${sessionId}`)
      }),
    )
    return window
  }

  get transcript(): Locator {
    return this.page.locator('.transcript')
  }

  get panel(): Locator {
    return this.page.getByRole('complementary')
  }

  get box(): Locator {
    return this.page.getByRole('textbox', { name: 'Message' })
  }

  tab(name: string | RegExp): Locator {
    return this.page.getByRole('tab', { name })
  }

  button(name: string | RegExp, within: Locator | Page = this.page): Locator {
    return within.getByRole('button', { name, exact: true })
  }

  /** The card of a tool's latest call. */
  call(tool: string): Locator {
    return this.page.locator(`[data-tool="${tool}"]`).last()
  }

  get dialog(): Locator {
    return this.page.getByRole('dialog')
  }

  /** Chooses an item of the menu that a button opens. Items begin with their name, and go on to say what they do. */
  async choose(menu: Locator, item: string): Promise<void> {
    await menu.press('Enter')
    await this.page
      .getByRole('menu')
      .getByText(new RegExp(`^\\s*${item}(?!\\s+and\\b)`))
      .first()
      .click()
  }

  async send(text: string): Promise<void> {
    await this.box.fill(text)
    await this.box.press('Enter')
  }

  /** Waits for a text, and returns all that was shown with it, in which to look for what should be absent. */
  async shows(text: string | RegExp, within: Locator = this.transcript): Promise<string> {
    let shown = ''
    await expect.poll(async () => (shown = (await within.allInnerTexts()).join('\n'))).toMatch(text)
    return shown
  }

  async isOnTab(title: string | RegExp): Promise<void> {
    await this.shows(title, this.page.getByRole('tab', { selected: true }))
  }

  /** Waits for the call to end, as its row is replaced before then. A key finds a row that a click could miss. */
  async unfold(tool: string): Promise<void> {
    await this.call(tool)
      .getByRole('button', { name: /^Completed/, expanded: false })
      .press('Enter')
  }

  /** Findings of axe that are serious or critical. */
  async barriers(): Promise<string[]> {
    await this.page.evaluate(axe.source)
    const { violations } = await this.page.evaluate<axe.AxeResults>('axe.run()')
    const grave = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical')
    return grave.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`))
  }
}
