<!-- Renames or deletes a session or a side task. -->
<script setup lang="ts">
import { Ellipsis, Pencil, Trash2 } from '@lucide/vue'
import { DropdownMenuItem } from 'reka-ui'
import { ref } from 'vue'
import IconButton from '../controls/IconButton.vue'
import ModalDialog from '../controls/ModalDialog.vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { t } from '../locales'
import { reasonOf } from '../server/rest'
import type { Session } from '../server/wire'
import { deleteSession, titleOf, updateSession } from './sessions'

const props = defineProps<{ session: Pick<Session, 'id' | 'title'>; side?: boolean }>()

const action = ref<'rename' | 'delete'>()
const title = ref('')
const busy = ref(false)
const error = ref('')

function begin(chosen: 'rename' | 'delete'): void {
  action.value = chosen
  title.value = props.session.title
  error.value = ''
}

async function confirm(): Promise<void> {
  busy.value = true
  try {
    const { id } = props.session
    await (action.value === 'rename' ? updateSession(id, { title: title.value.trim() }) : deleteSession(id))
    action.value = undefined
  } catch (failure) {
    error.value = reasonOf(failure)
  }
  busy.value = false
}
</script>

<template>
  <PopupMenu>
    <template #button>
      <IconButton class="actions" :icon="Ellipsis" :label="t('sessions.actions', { title: titleOf(session) })" />
    </template>
    <DropdownMenuItem @select="begin('rename')"><Pencil />{{ t('sessions.rename') }}</DropdownMenuItem>
    <DropdownMenuItem class="bad" @select="begin('delete')"><Trash2 />{{ t('sessions.delete') }}</DropdownMenuItem>
  </PopupMenu>

  <ModalDialog v-if="action" :title="t(`${side ? 'side' : 'sessions'}.${action}Title`)" @close="action = undefined">
    <form class="stack" @submit.prevent="confirm">
      <input
        v-if="action === 'rename'"
        v-model="title"
        class="input"
        maxlength="256"
        :aria-label="t('sessions.name')"
      />
      <p v-else class="muted plain">
        {{ t(side ? 'side.deleteHint' : 'sessions.deleteHint', { title: titleOf(session) }) }}
      </p>
      <p v-if="error" class="bad plain" role="alert">{{ error }}</p>
      <div class="line end">
        <button type="button" class="button" @click="action = undefined">{{ t('action.cancel') }}</button>
        <button
          type="submit"
          class="button"
          :class="action === 'rename' ? 'primary' : 'danger'"
          :disabled="busy || (action === 'rename' && !title.trim())"
        >
          {{ t(`sessions.${action}`) }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>
