<!-- How to connect the executor that a LOCAL session's tools run on. -->
<script setup lang="ts">
import { t } from '../locales'
import CodeBlock from '../text/CodeBlock.vue'

const command = `midcourse local --server ${location.origin}`
</script>

<template>
  <div class="field">
    <p class="meta">{{ t('local.hint') }}</p>
    <CodeBlock :code="command" bounded />
  </div>
</template>
