// Turns HTML into nodes that can run nothing and load nothing.

import DOMPurify from 'dompurify'
import { WEB_ADDRESS } from './markdown'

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
  ALLOWED_URI_REGEXP: WEB_ADDRESS,
}

export const sanitize = (html: string): DocumentFragment =>
  DOMPurify.sanitize(html, { ...ALLOWED, RETURN_DOM_FRAGMENT: true }) ?? new DocumentFragment()
