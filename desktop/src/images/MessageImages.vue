<!-- The images of a user's message or of a tool's result. -->
<script setup lang="ts">
import { computed } from 'vue'
import { t } from '../locales'
import type { Message } from '../server/wire'
import { objectsOf } from '../transcript/json'
import { useSurroundings } from '../transcript/surroundings'
import StoredImage from './StoredImage.vue'

const props = defineProps<{ message: Message }>()
const { sessionId, user } = useSurroundings()
const session = `${user === 'you' ? '' : '/audit'}/sessions/${sessionId}`
const ids = computed(() =>
  objectsOf(props.message.metadata.images)
    .filter(({ id }) => id != null)
    .map(({ id }) => encodeURIComponent(String(id))),
)
</script>

<template>
  <div v-if="ids.length" class="files line wrap">
    <StoredImage
      v-for="(id, index) in ids"
      :key="index"
      :path="`${session}/images/${id}`"
      :name="t('images.numbered', { n: index + 1 })"
    />
  </div>
</template>
