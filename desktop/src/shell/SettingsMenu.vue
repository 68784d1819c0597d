<!-- The theme, the language and signing out. -->
<script setup lang="ts">
import { LogOut, Settings2 } from '@lucide/vue'
import { DropdownMenuItem, DropdownMenuSeparator } from 'reka-ui'
import { signOut, user } from '../account/account'
import MenuChoice from '../controls/MenuChoice.vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { language, LANGUAGES, t } from '../locales'
import { theme } from './layout'

const THEMES = ['auto', 'light', 'dark'] as const
</script>

<template>
  <PopupMenu>
    <template #button>
      <button type="button" class="button quiet square" :aria-label="t('settings.title')" :title="t('settings.title')">
        <Settings2 />
      </button>
    </template>
    <MenuChoice
      v-model="theme"
      :label="t('settings.theme')"
      :options="THEMES.map((value) => ({ value, name: t(`settings.${value}`) }))"
    />
    <DropdownMenuSeparator />
    <MenuChoice v-model="language" :label="t('settings.language')" :options="LANGUAGES" />
    <template v-if="user">
      <DropdownMenuSeparator />
      <DropdownMenuItem @select="signOut"><LogOut />{{ t('settings.signOut') }}</DropdownMenuItem>
    </template>
  </PopupMenu>
</template>
