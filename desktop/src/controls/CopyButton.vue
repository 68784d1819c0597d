<!-- Copies a text to the clipboard. -->
<script setup lang="ts">
import { Check, Copy } from '@lucide/vue'
import { useClipboard } from '@vueuse/core'
import { t } from '../locales'

defineProps<{ text: string }>()

// The clipboard API is missing where the server is reached over plain HTTP.
const { copy, copied } = useClipboard({ legacy: true })
</script>

<template>
  <button
    type="button"
    class="button quiet small square"
    :aria-label="t(copied ? 'action.copied' : 'action.copy')"
    :title="t('action.copy')"
    @click="copy(text)"
  >
    <component :is="copied ? Check : Copy" />
  </button>
</template>
