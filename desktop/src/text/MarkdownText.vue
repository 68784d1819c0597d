<!-- A model's Markdown. -->
<script setup lang="ts">
import stripAnsi from 'strip-ansi'
import { computed } from 'vue'
import CodeBlock from './CodeBlock.vue'
import { blocksOf } from './markdown'
import SafeHtml from './SafeHtml.vue'

/** Longer text is shown plain: it is parsed again each time that it grows. */
const MAX_MARKDOWN = 200_000

const props = defineProps<{ text: string }>()
const blocks = computed(() => (props.text.length > MAX_MARKDOWN ? undefined : blocksOf(stripAnsi(props.text))))
</script>

<template>
  <div class="markdown">
    <p v-if="!blocks" class="plain">{{ text }}</p>
    <template v-for="(block, index) in blocks" :key="index">
      <CodeBlock v-if="block.kind === 'code'" :code="block.code" :language="block.language" />
      <SafeHtml v-else class="prose" tag="div" :html="block.html" />
    </template>
  </div>
</template>

<style>
.markdown {
  display: flex;
  flex-direction: column;
  gap: 10px;
  font-size: 14px;
  line-height: 1.6;
  overflow-wrap: anywhere;
}
.prose {
  :is(h1, h2, h3, h4, h5, h6) {
    padding-top: 4px;
    font-size: 1em;
    font-weight: 650;
  }
  h1 {
    font-size: 1.25em;
  }
  h2 {
    font-size: 1.12em;
  }
  strong {
    font-weight: 620;
  }
  :is(ul, ol) {
    padding-left: 22px;
  }
  :is(li + li, li > * + *, blockquote > * + *) {
    margin-top: 3px;
  }
  ul > .to-do {
    list-style: none;
    text-indent: -16px;
  }
  .to-do :is(ul, ol, pre, p + p) {
    text-indent: 0;
  }
  ::marker {
    color: var(--muted);
  }
  :not(pre) > code {
    padding: 1px 4px;
    border-radius: 4px;
    background: var(--sunken);
    font-size: 0.88em;
  }
  pre {
    overflow-x: auto;
    padding: 9px 12px;
    border-radius: var(--radius);
    background: var(--sunken);
  }
  blockquote {
    padding-left: 12px;
    border-left: 3px solid var(--line);
    color: var(--muted);
  }
  hr {
    border: 0;
    border-top: 1px solid var(--line);
  }
  table {
    display: block;
    overflow-x: auto;
    border-collapse: collapse;
    font-size: 13px;
    overflow-wrap: normal;
  }
  :is(th, td) {
    padding: 5px 20px 5px 0;
    border-bottom: 1px solid var(--line);
    text-align: start;
  }
  th {
    font-weight: 600;
  }
  .align-right {
    text-align: right;
  }
  .align-center {
    text-align: center;
  }
}
</style>
