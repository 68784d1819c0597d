<!-- Takes images for a message, by paste or drop, and shows those that it has. -->
<script setup lang="ts">
import { X } from '@lucide/vue'
import { useEventListener } from '@vueuse/core'
import { t } from '../locales'
import { attach, attachedTo, detach } from './attachments'
import ImageThumbnail from './ImageThumbnail.vue'

const props = defineProps<{ sessionId: number }>()

// A page has one message box, so a drop anywhere is meant for it. Left alone, the browser would open the file.
useEventListener('dragover', (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault())
useEventListener('drop', (event) => {
  if (!event.dataTransfer?.files.length) return
  event.preventDefault()
  attach(props.sessionId, event.dataTransfer.files)
})
useEventListener('paste', (event) => {
  const { clipboardData, target } = event
  // Office programs put a picture of copied text beside the text.
  const isText = clipboardData?.types.includes('text/plain') && clipboardData.types.includes('text/html')
  if (!clipboardData?.files.length || isText || (target as Element).closest('[role=dialog]')) return
  event.preventDefault()
  attach(props.sessionId, clipboardData.files)
})
</script>

<template>
  <ul v-if="attachedTo(sessionId).length" class="attached list line wrap">
    <li v-for="(image, place) in attachedTo(sessionId)" :key="place">
      <ImageThumbnail :image :name="image.name" />
      <button
        type="button"
        class="remove button small square"
        :aria-label="t('images.remove', { name: image.name })"
        @click="detach(sessionId, place)"
      >
        <X />
      </button>
    </li>
  </ul>
</template>

<style scoped>
.attached {
  overflow-y: auto;
  max-height: 180px;
  padding: 10px 10px 0;
}
li {
  position: relative;
  display: flex;
}
.remove {
  position: absolute;
  top: 3px;
  right: 3px;
}
</style>
