<!-- The message box of a parent, which takes messages also while it runs, and for a child after `@`. -->
<script setup lang="ts">
import { ArrowUp, Square } from '@lucide/vue'
import { computed, ref, useId } from 'vue'
import MessageBox from '../controls/MessageBox.vue'
import AttachButton from '../images/AttachButton.vue'
import AttachedImages from '../images/AttachedImages.vue'
import { attachedTo, takeAttached } from '../images/attachments'
import { t } from '../locales'
import type { Session } from '../server/wire'
import { report } from '../shell/alerts'
import { useAddressing } from '../steering/addressing'
import MentionList from '../steering/MentionList.vue'
import { nameOf } from '../steering/offer'
import type { Tree } from '../subagents/tree'
import type { Feed } from '../transcript/feed'
import { isRunning } from '../transcript/reducer'
import { isTreeRunning } from './activity'
import { drafts, sendMessage } from './drafts'
import ModelMenu from './ModelMenu.vue'
import PermissionMenu from './PermissionMenu.vue'
import { stopSession } from './sessions'

const props = defineProps<{ session: Session; feed: Feed; tree: Tree }>()
const emit = defineEmits<{ sent: [] }>()
const { id } = props.session

const text = computed({ get: () => drafts.value[id] ?? '', set: (typed) => (drafts.value[id] = typed) })
const running = computed(() => isRunning(props.feed.transcript.phase) || isTreeRunning(id))
const stopping = ref(false)

const { mention, current, actions, action, choose, onKey, send: sendToChild } = useAddressing(text, props.tree)
const listId = useId()
const hasImages = computed(() => attachedTo(id).length > 0)
const canSend = computed(() =>
  mention.value.addressee
    ? mention.value.words.trim() !== '' && !hasImages.value
    : text.value.trim() !== '' || hasImages.value,
)
const placeholder = computed(() => {
  if (props.tree.executions.value.length > 0) return t('composer.orChild')
  return t(running.value ? 'composer.steer' : 'composer.idle')
})

// Arrow keys walk along the tabs, which they could not if the box took the focus.
const focused = !document.activeElement?.matches('[role=tab]:focus-visible, input')

function send(): void {
  if (!canSend.value) return
  if (mention.value.addressee) {
    void sendToChild(mention.value.addressee)
  } else {
    sendMessage(id, text.value.trim(), takeAttached(id))
    text.value = ''
  }
  emit('sent')
}

async function stop(): Promise<void> {
  stopping.value = true
  await stopSession(id).catch(report)
  stopping.value = false
}
</script>

<template>
  <form class="composer column" @submit.prevent="send">
    <MentionList
      v-if="mention.candidates.length"
      :id="listId"
      :candidates="mention.candidates"
      :current
      @choose="choose"
    />
    <MessageBox
      v-model="text"
      :label="t('composer.label')"
      :placeholder
      :focused
      :suggestion="mention.candidates.length ? `${listId}-${current}` : undefined"
      @keydown.capture="onKey"
    >
      <template #above>
        <AttachedImages :session-id="id" />
        <fieldset v-if="mention.addressee" class="addressee line wrap" :aria-label="t('steer.menu')">
          <b>{{ t('composer.to', { name: nameOf(mention.addressee) }) }}</b>
          <label v-for="each in actions" :key="each" class="line">
            <input v-model="action" type="radio" :name="listId" :value="each" />{{ t(`steer.${each}`) }}
          </label>
          <p class="meta" :class="{ bad: hasImages }">{{ t(hasImages ? 'composer.noImages' : `effect.${action}`) }}</p>
        </fieldset>
      </template>
      <AttachButton :session-id="id" />
      <PermissionMenu :session />
      <ModelMenu :session :running />
      <div class="buttons line">
        <button
          v-if="running"
          type="button"
          class="button"
          :disabled="stopping"
          :title="t('composer.stopHint')"
          @click="stop"
        >
          <Square class="stop" /><span class="stop-words">{{
            t(stopping ? 'composer.stopping' : 'composer.stop')
          }}</span>
        </button>
        <button type="submit" class="button primary square" :disabled="!canSend" :aria-label="t('composer.send')">
          <ArrowUp />
        </button>
      </div>
    </MessageBox>
  </form>
</template>

<style scoped>
.composer {
  padding-bottom: 14px;
}
.addressee {
  padding: 8px 14px;
  border-bottom: 1px solid var(--line);
  gap: 2px 14px;
}
.addressee b {
  color: var(--turn);
  font-weight: 600;
}
.addressee label {
  gap: 4px;
}
.addressee p {
  width: 100%;
}
.buttons {
  margin-left: auto;
  gap: 6px;
}
.stop {
  width: 10px;
  fill: currentColor;
}
@media (max-width: 420px) {
  .stop-words {
    position: absolute;
    clip-path: inset(50%);
  }
}
</style>
