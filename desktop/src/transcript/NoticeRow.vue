<!-- A notice, in the reader's words where its kind is known. It unfolds to the text that was stored. -->
<script setup lang="ts">
import { Info, TriangleAlert } from '@lucide/vue'
import { computed } from 'vue'
import FoldButton from '../controls/FoldButton.vue'
import { t } from '../locales'
import type { Message } from '../server/wire'
import { describeNotice } from './notices'
import { useExpanded, useSurroundings } from './surroundings'

const props = defineProps<{ id: string; message: Message }>()
const { user } = useSurroundings()
const open = useExpanded(() => `notice-${props.id}`)
const words = computed(() => describeNotice(props.message, user))
</script>

<template>
  <div class="notice muted" :class="{ warning: message.metadata.warning }">
    <FoldButton v-if="words" v-model="open">
      <component :is="message.metadata.warning ? TriangleAlert : Info" /><span class="words plain">{{ words }}</span>
    </FoldButton>
    <p v-else-if="message.metadata.warning" class="line label"><TriangleAlert />{{ t('notice.warning') }}</p>
    <p v-if="open || !words" class="stored-text plain">{{ message.content }}</p>
  </div>
</template>

<style scoped>
.notice {
  padding-block: 4px;
}
.warning {
  color: var(--ask);
}
.words {
  padding-block: 4px;
}
.stored-text {
  margin: 2px 0 2px 10px;
  padding-left: 12px;
  border-left: 3px solid var(--line);
}
</style>
