// How a model's text is rendered, excerpted and spelled out.

import { expect, test } from 'vitest'
import { firstLine, firstMarkdownLine, lastMarkdownLine } from '../transcript/excerpts'
import { spellOut } from './invisible'
import { blocksOf } from './markdown'

test.each([
  ['bold ends beside Chinese punctuation', '**注意：**这里', '<p><strong>注意：</strong>这里</p>'],
  ['a link to a file shows its path', '[the pool](src/池.rs#L4)', '<p>the pool (<code>src/池.rs#L4</code>)</p>'],
  ['a path that is its own words shows once', '[`a.rs`](a.rs)', '<p><code>a.rs</code></p>'],
  ['a file address shows as its path', '[a](file:///tmp/a.rs)', '<p>a (<code>/tmp/a.rs</code>)</p>'],
  ['a script is no link', '[run](javascript:go)', '<p>run (<code>javascript:go</code>)</p>'],
  ['a web address is a link', '[docs](https://example.com)', '<p><a href="https://example.com">docs</a></p>'],
  ['tasks have boxes', '- [ ] open\n- [x] done', '<ul><li class="to-do">☐ open</li><li class="to-do">☑ done</li></ul>'],
])('%s', (_, text, html) => {
  expect(blocksOf(text).map((block) => block.kind === 'html' && block.html.replaceAll('\n', ''))).toEqual([html])
})

test.each([
  [firstLine, '--force on **/*.rs\nmore', '--force on **/*.rs'],
  [firstMarkdownLine, '-1 is returned for `*.rs`, and 2 * 3', '-1 is returned for *.rs, and 2 * 3'],
  [firstMarkdownLine, '```sh\nls\n```', 'ls'],
  [firstMarkdownLine, '## The **pool** leaks', 'The pool leaks'],
  [lastMarkdownLine, 'First.\n- Then `--all`', 'Then --all'],
])('an excerpt drops only what is markup: %#', (excerpt, text, expected) => {
  expect(excerpt(text)).toBe(expected)
})

test.each([
  ['echo \u202Efdp.exe', 'echo ⟨U+202E⟩fdp.exe'],
  ['rm\u00A0-r a\u200Bb \u{E0041}', 'rm⟨U+00A0⟩-r a⟨U+200B⟩b ⟨U+E0041⟩'],
  ['safe\rrm \x1B[2K', 'safe⟨U+000D⟩rm ⟨U+001B⟩[2K'],
  ['a\tb\r\n你好\u3000é\n', 'a\tb\r\n你好\u3000é\n'],
])('what cannot be seen is spelled out: %j', (text, expected) => {
  expect(spellOut(text)).toBe(expected)
})
