// The real binary, on a free port and with a data folder of its own.

import { execFileSync, spawn, type ChildProcessWithoutNullStreams } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'

const ROOT = resolve(import.meta.dirname, '../../..')
export const BINARY = resolve(ROOT, process.env.MIDCOURSE_BINARY ?? 'target/debug/midcourse')

/** Resolves with the first match in what a process prints. */
function printed(child: ChildProcessWithoutNullStreams, pattern: RegExp): Promise<string> {
  return new Promise((found, failed) => {
    let output = ''
    const read = (chunk: Buffer): void => {
      const match = pattern.exec((output += String(chunk)))
      if (match) found(match[0])
    }
    child.stdout.on('data', read)
    child.stderr.on('data', read)
    child.on('error', failed).on('exit', () => failed(new Error(`midcourse ended early: ${output}`)))
  })
}

export class Server {
  private readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'midcourse-desktop-')))
  private readonly children: ChildProcessWithoutNullStreams[] = []
  readonly workspace = join(this.folder, 'project')
  readonly dataDir = join(this.folder, 'data')
  url = ''
  /** What the server printed for its first user to open. Without `settings.MIDCOURSE_TOKEN` it signs in. */
  link = ''

  constructor(readonly settings: Record<string, string>) {
    mkdirSync(this.workspace)
  }

  /** After `kill`, this starts the server again on the same port. */
  async start(cwd = this.workspace): Promise<void> {
    const listen = this.url ? new URL(this.url).host : '127.0.0.1:0'
    const server = this.run(['serve'], cwd, { MIDCOURSE_LISTEN: listen })
    const suffix = this.settings.MIDCOURSE_TOKEN ? '' : '/#signin=\\S+'
    this.link = await printed(server, new RegExp(`http://127\\.0\\.0\\.1:(?!${this.modelPort})\\d+${suffix}(?=\\D)`))
    this.url = new URL(this.link).origin
  }

  private get modelPort(): string {
    return this.settings.MIDCOURSE_MODEL_URL ? `${new URL(this.settings.MIDCOURSE_MODEL_URL).port}\\D` : '0'
  }

  /** Returns the function that ends it. */
  async startExecutor(cwd = this.workspace): Promise<() => Promise<unknown>> {
    const executor = this.run(['local', '--server', this.url], cwd)
    await printed(executor, /Connected to/)
    return () => (executor.kill(), once(executor, 'exit'))
  }

  write(path: string, content: string): void {
    writeFileSync(join(this.workspace, path), content)
  }

  read(path: string): string | undefined {
    const file = join(this.workspace, path)
    return existsSync(file) ? readFileSync(file, 'utf8') : undefined
  }

  /** Makes the workspace a repository, with all that is in it committed. */
  commit(): void {
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com']
    for (const words of [['init'], ['add', '.'], [...identity, 'commit', '--allow-empty', '--message=Start']]) {
      execFileSync('git', words, { cwd: this.workspace, env: { PATH: process.env.PATH }, stdio: 'pipe' })
    }
  }

  /** Returns the new user's token. */
  addUser(name: string): string {
    return String(execFileSync(BINARY, ['user', 'add', name], { env: this.env, stdio: 'pipe' })).trim()
  }

  async api<Data>(method: string, path: string, body?: object, token = this.settings.MIDCOURSE_TOKEN): Promise<Data> {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' }
    const response = await fetch(`${this.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) })
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`)
    return ((await response.json()) as { data: Data }).data
  }

  async kill(): Promise<void> {
    const alive = this.children.splice(0).filter((child) => child.kill('SIGKILL'))
    await Promise.all(alive.map((child) => once(child, 'exit')))
  }

  async remove(): Promise<void> {
    await this.kill()
    rmSync(this.folder, { recursive: true, force: true })
  }

  /** Nothing of the developer's own settings or keys gets in. */
  private get env(): NodeJS.ProcessEnv {
    return { PATH: process.env.PATH, HOME: this.folder, MIDCOURSE_DATA_DIR: this.dataDir, ...this.settings }
  }

  private run(words: string[], cwd: string, env = {}): ChildProcessWithoutNullStreams {
    const child = spawn(BINARY, words, { cwd, env: { ...this.env, ...env } })
    this.children.push(child)
    return child
  }
}
