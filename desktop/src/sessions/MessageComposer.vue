<!-- The message box of a parent, which takes messages also while it runs, and its Stop button. -->
<script setup lang="ts">
import { ArrowUp, ChevronDown, Shield, Square } from '@lucide/vue'
import { computed, ref } from 'vue'
import MenuChoice from '../controls/MenuChoice.vue'
import MessageBox from '../controls/MessageBox.vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { t } from '../locales'
import type { Session } from '../server/wire'
import { report } from '../shell/alerts'
import type { Feed } from '../transcript/feed'
import { isRunning } from '../transcript/reducer'
import { isTreeRunning } from './activity'
import { drafts, sendMessage } from './drafts'
import { permissionOptions } from './permissions'
import { stopSession, updateSession } from './sessions'

const props = defineProps<{ session: Session; feed: Feed }>()
const emit = defineEmits<{ sent: [] }>()
const { id } = props.session

const text = computed({ get: () => drafts.value[id] ?? '', set: (typed) => (drafts.value[id] = typed) })
const running = computed(() => isRunning(props.feed.transcript.phase) || isTreeRunning(id))
const stopping = ref(false)

// Arrow keys walk along the tabs, which they could not if the box took the focus.
const focused = !document.activeElement?.matches('[role=tab]:focus-visible, input')

function send(): void {
  if (!text.value.trim()) return
  sendMessage(id, text.value.trim())
  text.value = ''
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
    <MessageBox
      v-model="text"
      :label="t('composer.label')"
      :placeholder="t(running ? 'composer.steer' : 'composer.idle')"
      :focused
    >
      <PopupMenu align="start">
        <template #button>
          <button type="button" class="button quiet small" :title="t('form.permission')">
            <Shield />{{ t(`permission.${session.permissionLevel}`) }}<ChevronDown />
          </button>
        </template>
        <MenuChoice
          :label="t('form.permission')"
          :options="permissionOptions(session.executionMode)"
          :model-value="session.permissionLevel"
          @update:model-value="(permissionLevel) => updateSession(id, { permissionLevel }).catch(report)"
        />
      </PopupMenu>
      <span class="grow" />
      <button
        v-if="running"
        type="button"
        class="button"
        :disabled="stopping"
        :title="t('composer.stopHint')"
        @click="stop"
      >
        <Square class="stop" />{{ t(stopping ? 'composer.stopping' : 'composer.stop') }}
      </button>
      <button type="submit" class="button primary square" :disabled="!text.trim()" :aria-label="t('composer.send')">
        <ArrowUp />
      </button>
    </MessageBox>
  </form>
</template>

<style scoped>
.composer {
  padding-bottom: 14px;
}
.stop {
  width: 10px;
  fill: currentColor;
}
</style>
