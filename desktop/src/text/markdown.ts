// Renders Markdown from a model as blocks of HTML.

import MarkdownIt, { type Token } from 'markdown-it'
import cjkFriendly from 'markdown-it-cjk-friendly'
import { highlight } from './highlight'

export type Block = { kind: 'html'; html: string } | { kind: 'code'; code: string; language: string }

export const WEB_ADDRESS = /^(?:https?:\/\/|mailto:)/i

// CommonMark alone does not see the bold in `**注意：**这里`, where no space follows the punctuation.
const markdown = new MarkdownIt({ html: false, linkify: true, breaks: true, highlight }).use(cjkFriendly)
// Otherwise file names such as `main.rs` and `README.md` become links to strangers' sites.
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false })

const { escapeHtml } = markdown.utils
const { rules } = markdown.renderer

// Only web addresses become links. Any other, most often a file's path, is written out after its words.
markdown.validateLink = () => true
const addressOf = (token: Token, name: string): string => String(token.attrGet(name) ?? '')

function writtenOut(address: string, words: string): string {
  const path = markdown.normalizeLinkText(address).replace(/^file:\/\//, '')
  return path && path !== words ? ` (<code>${escapeHtml(path)}</code>)` : ''
}

rules.link_open = (tokens, index) => {
  const address = addressOf(tokens[index] as Token, 'href')
  return WEB_ADDRESS.test(address) ? `<a href="${escapeHtml(address)}">` : ''
}

rules.link_close = (tokens, index) => {
  let start = index
  while (tokens[start]?.type !== 'link_open') start--
  const address = addressOf(tokens[start] as Token, 'href')
  return WEB_ADDRESS.test(address) ? '</a>' : writtenOut(address, wordsOf(tokens.slice(start, index)))
}

// The sanitiser lets no checkbox through, so a task's box is a character.
markdown.core.ruler.before('inline', 'task_boxes', ({ tokens }) => {
  for (const [index, token] of tokens.entries()) {
    if (token.type !== 'inline' || tokens[index - 2]?.type !== 'list_item_open') continue
    token.content = token.content.replace(/^\[ \] /, '☐ ').replace(/^\[x\] /i, '☑ ')
    if (/^[☐☑] /.test(token.content)) tokens[index - 2]?.attrSet('class', 'to-do')
  }
})

// Loading an image would tell its host whatever the model put in its address, so it becomes a link.
rules.image = (tokens, index) => {
  const image = tokens[index] as Token
  const address = addressOf(image, 'src')
  if (address.startsWith('data:')) return escapeHtml(image.content)
  if (!WEB_ADDRESS.test(address)) return escapeHtml(image.content) + writtenOut(address, image.content)
  return `<a href="${escapeHtml(address)}">${escapeHtml(image.content || address)}</a>`
}

// The content security policy allows no style attribute, which is how columns are aligned by default.
rules.th_open = rules.td_open = (tokens, index) => {
  const cell = tokens[index] as Token
  return `<${cell.tag} class="${String(cell.attrGet('style') ?? '').replace('text-align:', 'align-')}">`
}

const wordsOf = (tokens: Token[]): string => tokens.map(({ content }) => content).join('')

/** One line's words as they are rendered, without the marks. */
export const withoutMarks = (line: string): string =>
  wordsOf(markdown.parse(line.trim(), {}).flatMap((token) => token.children ?? []))

/** One block for each top-level element, so that streaming text redraws only the last. */
export function blocksOf(text: string): Block[] {
  const tokens = markdown.parse(text, {})
  const blocks: Block[] = []
  let start = 0
  for (const [index, token] of tokens.entries()) {
    if (token.level > 0 || token.nesting > 0) continue
    if (token.type === 'fence' || token.type === 'code_block') {
      blocks.push({
        kind: 'code',
        code: token.content.replace(/\n$/, ''),
        language: token.info.trim().split(/\s/)[0] ?? '',
      })
    } else {
      blocks.push({
        kind: 'html',
        html: markdown.renderer.render(tokens.slice(start, index + 1), markdown.options, {}),
      })
    }
    start = index + 1
  }
  return blocks
}
