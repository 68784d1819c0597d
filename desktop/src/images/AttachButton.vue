<!-- Picks images for a message from the user's files. -->
<script setup lang="ts">
import { ImagePlus } from '@lucide/vue'
import { useFileDialog } from '@vueuse/core'
import { t } from '../locales'
import { attach, IMAGE_TYPES } from './attachments'

const props = defineProps<{ sessionId: number }>()
const picker = useFileDialog({ accept: IMAGE_TYPES.join(), reset: true })
picker.onChange((files) => attach(props.sessionId, files ?? []))
</script>

<template>
  <button
    type="button"
    class="button quiet small square"
    :aria-label="t('images.add')"
    :title="t('images.add')"
    @click="picker.open()"
  >
    <ImagePlus />
  </button>
</template>
