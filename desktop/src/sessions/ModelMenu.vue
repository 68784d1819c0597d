<!-- Changes a session's model, or has it summarize the conversation. Both wait for the run's end. -->
<script setup lang="ts">
import { ChevronDown, FoldVertical } from '@lucide/vue'
import { DropdownMenuItem, DropdownMenuSeparator } from 'reka-ui'
import MenuChoice from '../controls/MenuChoice.vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { t } from '../locales'
import { post } from '../server/rest'
import type { Session } from '../server/wire'
import { report } from '../shell/alerts'
import { modelOptions } from './models'
import { updateSession } from './sessions'

defineProps<{ session: Session; running: boolean }>()
</script>

<template>
  <PopupMenu align="start">
    <template #button>
      <button type="button" class="model button quiet small" :title="t('form.model')">
        <span class="clip">{{ session.modelName }}</span><ChevronDown />
      </button>
    </template>
    <MenuChoice
      :label="t(running ? 'composer.modelLater' : 'form.model')"
      :options="modelOptions"
      :disabled="running"
      :model-value="session.modelName"
      @update:model-value="(modelName) => updateSession(session.id, { modelName }).catch(report)"
    />
    <DropdownMenuSeparator />
    <DropdownMenuItem
      :disabled="running"
      @select="post(`/sessions/${session.id}/compact`, {}, { 409: t('error.noCompaction') }).catch(report)"
    >
      <FoldVertical />
      <div>
        {{ t('composer.compact') }}
        <p class="meta">{{ t('composer.compactHint') }}</p>
      </div>
    </DropdownMenuItem>
  </PopupMenu>
</template>

<style scoped>
.model {
  flex: 1 1 64px;
  min-width: 0;
  max-width: max-content;
}
</style>
