// Renders Markdown from a model as blocks of HTML that can run nothing and load nothing.

import DOMPurify from 'dompurify'
import MarkdownIt, { type Token } from 'markdown-it'
import { highlight } from './highlight'

export type Block = { kind: 'html'; html: string } | { kind: 'code'; code: string; language: string }

const markdown = new MarkdownIt({ html: false, linkify: true, breaks: true, highlight })
// Otherwise file names such as `main.rs` and `README.md` become links to strangers' sites.
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false })

const { escapeHtml } = markdown.utils
const { rules } = markdown.renderer

// Loading an image would tell its host whatever the model put in its address, so it becomes a link.
rules.image = (tokens, index) => {
  const image = tokens[index] as Token
  const address = String(image.attrGet('src') ?? '')
  return `<a href="${escapeHtml(address)}">${escapeHtml(image.content || address)}</a>`
}

// The content security policy allows no style attribute, which is how columns are aligned by default.
rules.th_open = rules.td_open = (tokens, index) => {
  const cell = tokens[index] as Token
  return `<${cell.tag} class="${String(cell.attrGet('style') ?? '').replace('text-align:', 'align-')}">`
}

DOMPurify.addHook('afterSanitizeAttributes', (node) => {
  if (node.matches('a[href]')) {
    node.setAttribute('target', '_blank')
    node.setAttribute('rel', 'noopener noreferrer')
  }
  // What scrolls sideways must be reachable by keyboard.
  if (node.matches('pre, table')) node.setAttribute('tabindex', '0')
})

const ALLOWED = {
  ALLOWED_TAGS:
    'a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul'.split(' '),
  ALLOWED_ATTR: ['class', 'href', 'start'],
  ADD_URI_SAFE_ATTR: ['start'],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
}

export const sanitize = (html: string): DocumentFragment =>
  DOMPurify.sanitize(html, { ...ALLOWED, RETURN_DOM_FRAGMENT: true }) ?? new DocumentFragment()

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
